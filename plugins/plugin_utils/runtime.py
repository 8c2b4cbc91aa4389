"""The container runtime: Slipway's own containerd, or the host's containerd or CRI-O."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..module_utils import layout
from . import kinds, registry_access
from .files import NOTICE, File, Service, to_toml, to_yaml, unit_file
from .target import Target

_HOSTS_DIR = "/etc/containerd/certs.d"
_CRIO_CONFIG = "/etc/crio/crio.conf.d/90-slipway.conf"
_DOCKER_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)


def service(target: Target) -> Service:
    if target.settings.runtime == "host-crio":
        return Service(layout.CRIO_UNIT, (_crio_config(target),))
    own = target.settings.runtime == "install"
    folder = _HOSTS_DIR if own else target.host_runtime.get("hosts_dir")
    files = registry_access.hosts_files(target, folder) if folder else []
    if own:
        files += _own_containerd(target)
    wanted = {file.path for file in files}
    obsolete = [
        path
        for path in target.state.owned
        if registry_access.is_ours(path, folder or _HOSTS_DIR) and path not in wanted
    ]
    return Service(layout.CONTAINERD_UNIT, tuple(files), obsolete=tuple(obsolete))


def _own_containerd(target: Target) -> list[File]:
    logins, proxy = registry_access.credentials(target.settings), registry_access.proxy_files(target)
    runc = {
        "runtime_type": "io.containerd.runc.v2",
        "options": {"BinaryName": f"{layout.BIN_DIR}/runc", "SystemdCgroup": True},
    }
    config = {
        "version": 3,
        "plugins": {
            "io.containerd.cri.v1.images": {
                # The transfer service, which pulls otherwise, takes no credentials from this file.
                "use_local_image_pull": True,
                "pinned_images": {"sandbox": target.image("pause")},
                "registry": {"config_path": _HOSTS_DIR, **({"configs": logins} if logins else {})},
            },
            "io.containerd.cri.v1.runtime": {
                "restrict_oom_score_adj": target.settings.containerd_restrict_oom_score_adj,
                "containerd": {"runtimes": {"runc": runc}},
                "cni": {"bin_dirs": [layout.CNI_BIN_DIR], "conf_dir": layout.CNI_CONFIG_DIR},
            },
        },
    }
    unit = unit_file(
        layout.CONTAINERD_UNIT,
        "containerd",
        {
            "Type": "notify",
            "EnvironmentFile": [file.path for file in proxy],
            "ExecStart": f"{layout.BIN_DIR}/containerd --config {layout.CONTAINERD_CONFIG}",
            # Containers outlive a restart of containerd.
            "KillMode": "process",
            "Delegate": "yes",
            "TasksMax": "infinity",
            "OOMScoreAdjust": "-999",
        },
        After="network.target dbus.service",
    )
    files = [
        unit,
        File(layout.CONTAINERD_CONFIG, NOTICE + to_toml(config), 0o600 if logins else 0o644, "restart"),
        *proxy,
    ]
    if target.cluster.supply.program("crictl", target.state.arch):
        files.append(File(layout.CRICTL_CONFIG, NOTICE + to_yaml({"runtime-endpoint": target.cri_socket})))
    return files


def _crio_config(target: Target) -> File:
    crio: dict[str, Any] = {
        "image": {"pause_image": target.image("pause"), "pinned_images": [image.reference for image in target.images]}
    }
    if target.settings.crio_capabilities == "docker":
        crio["runtime"] = {"default_capabilities": _DOCKER_CAPABILITIES}
    return File(_CRIO_CONFIG, NOTICE + to_toml({"crio": crio}), needs="restart")


def complaints(target: Target) -> Iterable[str]:
    """Why the host's own runtime cannot serve as it is. Slipway never edits its configuration."""
    settings, found = target.settings, target.host_runtime
    if settings.runtime == "install":
        return
    name = settings.runtime.removeprefix("host-")
    if "trouble" in found or not found:
        yield (
            f"slipway_runtime is {settings.runtime}, but"
            f" {found.get('trouble', f'{name} is not installed. Install it')}."
        )
        return
    if name == "crio":
        if "podman" not in target.state.tools:
            yield "it lacks podman, through which CRI-O gets the balancer's and the bundle's images. Install it."
        if settings.embedded_registry:
            yield "slipway_embedded_registry works with containerd only. Turn it off, or use containerd on this host."
        return
    if kinds.release(found["version"]) < (1, 7, 0):
        yield f"its containerd is {found['version']}. Upgrade it to 1.7 or 2.x."
    if found["cni_config_dir"] != layout.CNI_CONFIG_DIR:
        yield (
            f"its containerd reads CNI configuration from {found['cni_config_dir']}. Set conf_dir to"
            f" {layout.CNI_CONFIG_DIR}, and restart it."
        )
    if target.cluster.supply.cni in ("calico", "flannel") and layout.CNI_BIN_DIR not in found["cni_bin_dirs"]:
        yield (
            f"its containerd looks for CNI plugins in {found['cni_bin_dirs'][0]}, but {target.cluster.supply.cni}"
            f" installs them in {layout.CNI_BIN_DIR}. Set bin_dir to that, and restart it."
        )
    if settings.embedded_registry and not found["hosts_dir"]:
        yield (
            "its containerd has no registry config_path, which slipway_embedded_registry needs. Set it to"
            f' "{_HOSTS_DIR}", and restart it.'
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
    return [name for name, value in given.items() if value and settings.runtime != "install"]
