"""The directory of local-path's volumes, in which SELinux must let containers write."""

from collections.abc import Iterable

from ..formats import kubeadm_fields
from ..settings import containerd_kinds
from .context import NodeContext


def _confines_containers(context: NodeContext) -> bool:
    """CRI-O does wherever SELinux is on, and containerd only when it is told to."""
    own = (context.settings.containerd_config.get("plugins") or {}).get(containerd_kinds.RUNTIME_PLUGIN)
    is_told = kubeadm_fields.at(own, "enable_selinux") or context.host_runtime.get("uses_selinux")
    return context.runtime.is_crio or bool(is_told)


def to_label(context: NodeContext) -> str:
    is_due = context.state.volume_dir == "unlabelled" and _confines_containers(context)
    return context.cluster.artifacts.volume_dir if is_due else ""


def complaints(context: NodeContext) -> Iterable[str]:
    """With the containers' label, the directory would be closed to the confined services that use it."""
    if context.state.volume_dir == "shared" and _confines_containers(context):
        yield (
            f"SELinux keeps local-path from making volumes in {context.cluster.artifacts.volume_dir}, which holds other"
            " files too. Give the add-on a `path` of its own, or label that directory container_file_t yourself."
        )
