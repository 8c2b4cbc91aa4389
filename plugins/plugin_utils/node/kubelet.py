"""The kubelet's service."""

from dataclasses import replace

from ...module_utils.shared import layout
from ..base import changes
from ..base.files import NOTICE, File, Service, unit_file
from ..kubeadm import profiles
from . import data_dirs, node_binaries
from .context import NodeContext


def service(context: NodeContext) -> Service:
    flags = (
        f"--bootstrap-kubeconfig={layout.BOOTSTRAP_CONF} --kubeconfig={layout.KUBELET_CONF}"
        f" --config={layout.KUBELET_CONFIG}"
    )
    engine = context.runtime.unit
    unit = unit_file(
        layout.KUBELET_UNIT,
        "The Kubernetes node agent",
        {
            "EnvironmentFile": f"-{layout.KUBELET_FLAGS}",
            # For swap that something unknown to Slipway turns on at boot.
            "ExecStartPre": ["-swapoff --all"] if context.settings.swap == "disable" else [],
            "ExecStart": f"{layout.BIN_DIR}/kubelet {flags} $KUBELET_KUBEADM_ARGS",
        },
        ConditionPathExists=layout.KUBELET_CONFIG,
        Wants=f"network-online.target {engine}",
        After=f"network-online.target {engine}",
        **data_dirs.required(context, "kubelet_dir", "etcd_dir"),
    )
    # A drop-in in /etc hides a package's of the same name.
    drop_ins = context.state.adopted["drop_ins"] if context.state.adopted else ()
    masks = (File(f"{unit.path}.d/{name}", NOTICE, needs="restart") for name in drop_ins)
    files = tuple(replace(file, mode=0o600) if profiles.is_cis(context.settings) else file for file in (unit, *masks))
    # Until the node has joined, starting it is kubeadm's job.
    return Service(layout.KUBELET_UNIT, files, layout.KUBELET_HEALTH, running=context.state.joined)


def files_to_take_over(context: NodeContext) -> list[File]:
    """An adopted unit is replaced in the step that restarts it, so that one rollback covers all its files."""
    return changes.stale(service(context).files, context.state) if context.state.keeps_unit(layout.KUBELET_UNIT) else []


def must_be_taken_over(context: NodeContext) -> bool:
    unit = context.state.unit(layout.KUBELET_UNIT)
    is_replaced = any(binary.name == "kubelet" for binary in node_binaries.missing(context))
    return context.state.keeps_unit(layout.KUBELET_UNIT) and bool(is_replaced or unit.owed or not unit.active)
