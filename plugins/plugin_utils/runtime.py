"""containerd's service and configuration."""

from __future__ import annotations

from ..module_utils import layout
from .files import NOTICE, File, Service, to_toml, unit_file
from .target import Target


def service(target: Target) -> Service:
    runc = {
        "runtime_type": "io.containerd.runc.v2",
        "options": {"BinaryName": f"{layout.BIN_DIR}/runc", "SystemdCgroup": True},
    }
    config = {
        "version": 3,
        "plugins": {
            "io.containerd.cri.v1.images": {"pinned_images": {"sandbox": target.image("pause")}},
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
            "ExecStart": f"{layout.BIN_DIR}/containerd --config {layout.CONTAINERD_CONFIG}",
            # Containers outlive a restart of containerd.
            "KillMode": "process",
            "Delegate": "yes",
            "TasksMax": "infinity",
            "OOMScoreAdjust": "-999",
        },
        After="network.target dbus.service",
    )
    return Service(
        layout.CONTAINERD_UNIT, (unit, File(layout.CONTAINERD_CONFIG, NOTICE + to_toml(config), needs="restart"))
    )
