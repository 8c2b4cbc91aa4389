"""The container runtime: containerd or CRI-O, be it Slipway's or the host's own."""

from collections.abc import Iterable

from ....module_utils.shared import layout
from ....module_utils.shared.networks import NETWORKS
from ....module_utils.shared.version import Version
from ...base.files import NOTICE, File, Service
from ...base.problems import Finding
from ...base.yaml_text import to_yaml
from ...formats.sources import ANY_REGISTRY
from .. import node_binaries
from ..context import NodeContext
from . import containerd, crio, registry_access, runtime_versions


def _version(context: NodeContext) -> Version | None:
    """Of the runtime that the node has after this run."""
    return Version.find(
        context.host_runtime.get("version") or node_binaries.version_after(context, context.runtime.name)
    )


def service(context: NodeContext) -> Service:
    runtime = context.settings.runtime
    if runtime == "host-crio":
        return Service(layout.CRIO_UNIT, (crio.config(context),))
    if runtime == "crio":
        unit, folder, files = layout.CRIO_UNIT, crio.FOLDER, crio.files(context)
    else:
        hosts_dir = containerd.HOSTS_DIR if runtime == "install" else context.host_runtime.get("hosts_dir")
        unit, folder = layout.CONTAINERD_UNIT, hosts_dir or containerd.HOSTS_DIR
        files = registry_access.hosts_files(context, folder) if hosts_dir else []
        files += containerd.files(context, _version(context)) if runtime == "install" else []
    if "crictl" in node_binaries.names(context) and context.cluster.artifacts.binary("crictl", context.state.arch):
        files.append(File(layout.CRICTL_CONFIG, NOTICE + to_yaml({"runtime-endpoint": context.cri_socket})))
    wanted = {file.path for file in files}
    obsolete = [path for path in context.state.owned if registry_access.is_managed(path, folder) and path not in wanted]
    return Service(unit, tuple(files), obsolete=tuple(obsolete))


def check(context: NodeContext) -> Iterable[Finding]:
    findings = [Finding(context.node.host, text) for text in complaints(context)]
    version = _version(context)
    return findings or (runtime_versions.check(context, version) if version else ())


def unusable_settings(context: NodeContext) -> Iterable[str]:
    settings = context.settings
    if settings.embedded_registry and context.runtime.is_crio:
        yield "slipway_embedded_registry works with containerd only. Turn it off, or use containerd on this host."
    if ANY_REGISTRY in settings.registries and context.runtime.is_crio:
        yield f"CRI-O has no entry for every registry, as {ANY_REGISTRY} in slipway_registries is. Name each registry."
    for name in ("containerd_config", "runtime_classes", "containerd_dir"):
        if getattr(settings, name) and settings.runtime != "install":
            yield (
                f"slipway_{name} is for the containerd that Slipway installs, and slipway_runtime is"
                f" {settings.runtime}. Unset it for this host, and configure that runtime yourself."
            )


def complaints(context: NodeContext) -> Iterable[str]:
    """Why the host's own runtime cannot serve as it is. Slipway never edits its configuration."""
    settings, own = context.settings, context.host_runtime
    if not context.runtime.is_hosts_own:
        return
    name = settings.runtime.removeprefix("host-")
    if "trouble" in own or not own:
        trouble = own.get("trouble", f"{name} is not installed. Install it")
        yield f"slipway_runtime is {settings.runtime}, but {trouble}."
        return
    if context.runtime.is_crio:
        return
    if Version.of(own["version"]) < (1, 7, 0):
        yield f"its containerd is {own['version']}. Upgrade it to 1.7 or 2.x."
    if own["cni_config_dir"] != layout.CNI_CONFIG_DIR:
        yield (
            f"its containerd reads CNI configuration from {own['cni_config_dir']}. Set conf_dir to"
            f" {layout.CNI_CONFIG_DIR}, and restart it."
        )
    if NETWORKS[context.cluster.artifacts.cni].plugins and layout.CNI_BIN_DIR not in own["cni_bin_dirs"]:
        yield (
            f"its containerd looks for CNI plugins in {own['cni_bin_dirs'][0]}, but {context.cluster.artifacts.cni}"
            f" installs them in {layout.CNI_BIN_DIR}. Set bin_dir to that, and restart it."
        )
    if settings.embedded_registry and not own["hosts_dir"]:
        yield (
            "its containerd has no registry config_path, which slipway_embedded_registry needs. Set it to"
            f' "{containerd.HOSTS_DIR}", and restart it.'
        )
    for file in service(context).files:
        if file.path in own["hosts_files"] and file.path not in context.state.owned:
            yield (
                f"{file.path} is yours, and the registry settings would replace it. Move its content into"
                " slipway_registries, and delete it."
            )


def unapplied(context: NodeContext) -> list[str]:
    """The settings that would need an edit to the configuration of the host's own runtime."""
    settings, has_folder = context.settings, bool(context.host_runtime.get("hosts_dir"))
    given = {
        "slipway_http_proxy": settings.http_proxy,
        "slipway_https_proxy": settings.https_proxy,
        "slipway_trusted_cas": settings.trusted_cas and not has_folder,
        "slipway_registries": registry_access.credentials(settings) or (settings.registries and not has_folder),
    }
    return [name for name, value in given.items() if value and context.runtime.is_hosts_own]
