"""The files of Slipway's own containerd."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ....module_utils.shared import layout
from ....module_utils.shared.version import Version
from ...base import toml_text
from ...base.files import File, unit_file
from ...formats import kubeadm_fields, patches
from ...settings import containerd_kinds
from .. import data_dirs
from ..context import NodeContext
from . import registry_access

HOSTS_DIR = "/etc/containerd/certs.d"
_SNAPSHOTTERS = ("overlayfs", "native", "blockfile", "btrfs", "devmapper", "erofs", "zfs")


def files(context: NodeContext, version: Version | None) -> list[File]:
    proxy = registry_access.proxy_files(context)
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
        **data_dirs.required(context, "containerd_dir"),
    )
    return [unit, _config(context, version), *proxy]


def _handlers(context: NodeContext, runc: dict[str, Any]) -> dict[str, Any]:
    """The handlers of slipway_runtime_classes. One with runc's shim starts from runc's options."""
    return {
        name: patches.merge(
            runc if entry.get("runtime_type") in (None, runc["runtime_type"]) else {}, {**entry, "overhead": None}
        )
        for name, entry in context.settings.runtime_classes.items()
    }


def complaints(context: NodeContext) -> Iterable[str]:
    """With these containerd would run, but without the CRI. A drop-in may define what the settings name."""
    config = context.settings.containerd_config
    if context.state.containerd_drop_ins:
        return
    plugins = config.get("plugins") or {}
    of_runtime = plugins.get(containerd_kinds.RUNTIME_PLUGIN)
    handlers = [
        "runc",
        *context.settings.runtime_classes,
        *(kubeadm_fields.at(of_runtime, "containerd.runtimes") or ()),
    ]
    if (default := kubeadm_fields.at(of_runtime, "containerd.default_runtime_name")) not in (None, *handlers):
        yield (
            f"slipway_containerd_config has the default_runtime_name {default}, and no runtime has that name. Add it to"
            f" slipway_runtime_classes, or choose from: {', '.join(handlers)}."
        )
    snapshotters = [*_SNAPSHOTTERS, *(config.get("proxy_plugins") or ())]
    snapshotter = kubeadm_fields.at(plugins.get(containerd_kinds.IMAGES_PLUGIN), "snapshotter")
    if snapshotter not in (None, *snapshotters):
        yield (
            f"slipway_containerd_config has the snapshotter {snapshotter}, which containerd lacks. Add it to"
            f" proxy_plugins, or choose from: {', '.join(snapshotters)}."
        )


def _has_old_servers(config: dict[str, Any]) -> bool:
    """Whether it has sections for servers, which format 4 ignores because it has them as plugins."""
    return bool(config.keys() & {"grpc", "ttrpc", "metrics"} or kubeadm_fields.at(config, "debug.address"))


def _config(context: NodeContext, version: Version | None) -> File:
    logins = registry_access.credentials(context.settings)
    runc = {
        "runtime_type": "io.containerd.runc.v2",
        "options": {"BinaryName": f"{layout.BIN_DIR}/runc", "SystemdCgroup": True},
    }
    plugins: dict[str, Any] = {
        containerd_kinds.IMAGES_PLUGIN: {
            # The transfer service, which pulls otherwise, takes no credentials from this file.
            "use_local_image_pull": True,
            "pinned_images": {"sandbox": context.image("pause")},
            "registry": {"config_path": HOSTS_DIR, **({"configs": logins} if logins else {})},
        },
        containerd_kinds.RUNTIME_PLUGIN: {
            "restrict_oom_score_adj": context.settings.containerd_restrict_oom_score_adj,
            "containerd": {"runtimes": {"runc": runc, **_handlers(context, runc)}},
            "cni": {"bin_dirs": [layout.CNI_BIN_DIR], "conf_dir": layout.CNI_CONFIG_DIR},
        },
    }
    # containerd refuses a drop-in of a later format than this file's, and reads earlier ones.
    newest = 4 if version and version >= (2, 3, 0) and not _has_old_servers(context.settings.containerd_config) else 3
    config = {"version": newest, "imports": [layout.CONTAINERD_DROP_INS], "plugins": plugins}
    config = patches.merge(config, context.settings.containerd_config)
    file = toml_text.read_at_start(layout.CONTAINERD_CONFIG, config, context.state, 0o600 if logins else 0o644)
    # Where there is no drop-in yet, gaining the import is no reason to restart.
    has_own = context.state.containerd_drop_ins or context.settings.containerd_config
    without_import = toml_text.to_toml({"version": 3, "plugins": plugins})
    if not has_own and toml_text.is_held(file.path, without_import, context.state):
        return replace(file, needs=None)
    return file
