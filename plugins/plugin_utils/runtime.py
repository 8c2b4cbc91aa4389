"""The container runtime: containerd or CRI-O, be it Slipway's or the host's own."""

from __future__ import annotations

from collections.abc import Iterable

from ..module_utils import layout
from . import containerd, crio, kinds, node_programs, registry_access, runtime_versions
from .files import NOTICE, File, Service, to_yaml
from .problems import Finding
from .target import Target


def _program(target: Target) -> str:
    return "cri-o" if target.settings.runtime.endswith("crio") else "containerd"


def _version(target: Target) -> kinds.Version | None:
    """Of the runtime that the node has after this run."""
    return kinds.version_in(target.host_runtime.get("version") or node_programs.version_after(target, _program(target)))


def service(target: Target) -> Service:
    runtime = target.settings.runtime
    if runtime == "host-crio":
        return Service(layout.CRIO_UNIT, (crio.config(target),))
    if runtime == "crio":
        unit, folder, files = layout.CRIO_UNIT, crio.FOLDER, crio.files(target)
    else:
        hosts_dir = containerd.HOSTS_DIR if runtime == "install" else target.host_runtime.get("hosts_dir")
        unit, folder = layout.CONTAINERD_UNIT, hosts_dir or containerd.HOSTS_DIR
        files = registry_access.hosts_files(target, folder) if hosts_dir else []
        files += containerd.files(target, _version(target)) if runtime == "install" else []
    if "crictl" in node_programs.names(target) and target.cluster.supply.program("crictl", target.state.arch):
        files.append(File(layout.CRICTL_CONFIG, NOTICE + to_yaml({"runtime-endpoint": target.cri_socket})))
    wanted = {file.path for file in files}
    obsolete = [path for path in target.state.owned if registry_access.is_ours(path, folder) and path not in wanted]
    return Service(unit, tuple(files), obsolete=tuple(obsolete))


def check(target: Target) -> Iterable[Finding]:
    found = [Finding(target.node.host, text) for text in complaints(target)]
    version = _version(target)
    return found or (runtime_versions.check(target, _program(target), version) if version else ())


def complaints(target: Target) -> Iterable[str]:
    """Why the host's own runtime cannot serve as it is. Slipway never edits its configuration."""
    settings, found = target.settings, target.host_runtime
    if settings.embedded_registry and _program(target) == "cri-o":
        yield "slipway_embedded_registry works with containerd only. Turn it off, or use containerd on this host."
    if not settings.runtime.startswith("host-"):
        return
    name = settings.runtime.removeprefix("host-")
    if "trouble" in found or not found:
        yield (
            f"slipway_runtime is {settings.runtime}, but"
            f" {found.get('trouble', f'{name} is not installed. Install it')}."
        )
        return
    if name == "crio":
        return
    if kinds.release(found["version"]) < (1, 7, 0):
        yield f"its containerd is {found['version']}. Upgrade it to 1.7 or 2.x."
    if found["cni_config_dir"] != layout.CNI_CONFIG_DIR:
        yield (
            f"its containerd reads CNI configuration from {found['cni_config_dir']}. Set conf_dir to"
            f" {layout.CNI_CONFIG_DIR}, and restart it."
        )
    if target.cluster.supply.cni in ("calico", "flannel", "cilium") and layout.CNI_BIN_DIR not in found["cni_bin_dirs"]:
        yield (
            f"its containerd looks for CNI plugins in {found['cni_bin_dirs'][0]}, but {target.cluster.supply.cni}"
            f" installs them in {layout.CNI_BIN_DIR}. Set bin_dir to that, and restart it."
        )
    if settings.embedded_registry and not found["hosts_dir"]:
        yield (
            "its containerd has no registry config_path, which slipway_embedded_registry needs. Set it to"
            f' "{containerd.HOSTS_DIR}", and restart it.'
        )
    for file in service(target).files:
        if file.path in found["hosts_files"] and file.path not in target.state.owned:
            yield (
                f"{file.path} is yours, and the registry settings would replace it. Move its content into"
                " slipway_registries, and delete it."
            )


def unapplied(target: Target) -> list[str]:
    """The settings that would need an edit to the configuration of the host's own runtime."""
    settings, has_folder = target.settings, bool(target.host_runtime.get("hosts_dir"))
    given = {
        "slipway_http_proxy": settings.http_proxy,
        "slipway_https_proxy": settings.https_proxy,
        "slipway_trusted_cas": settings.trusted_cas and not has_folder,
        "slipway_registries": registry_access.credentials(settings) or (settings.registries and not has_folder),
    }
    return [name for name, value in given.items() if value and settings.runtime.startswith("host-")]
