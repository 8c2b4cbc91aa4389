"""Keeping NetworkManager and systemd-networkd away from the pod network's links and routes."""

from fnmatch import fnmatchcase

from ...module_utils.shared import layout
from ...module_utils.shared.networks import NETWORKS
from ..base.files import NOTICE, File
from .context import NodeContext

# networkd reads its own settings only when it starts.
_VERBS = {layout.NETWORK_MANAGER_UNIT: "reload", layout.NETWORKD_UNIT: "restart"}


def _patterns(context: NodeContext) -> list[str]:
    """Never one that matches a link by which the host is reached, as a container's own veth may."""
    network, state = NETWORKS[context.cluster.artifacts.cni], context.state
    own = {context.device, *(route["device"] for route in state.default_routes)}
    patterns = [*network.links, *network.shared_links, "kube-ipvs0"]
    return [pattern for pattern in patterns if not any(fnmatchcase(device, pattern) for device in own)]


def reload_verbs(context: NodeContext) -> dict[str, str]:
    """How each running manager is made to read its files. On a node that serves, that waits for its next start."""
    return {unit: verb for unit, verb in _VERBS.items() if context.state.unit(unit).active and not context.state.joined}


def files(context: NodeContext) -> list[File]:
    def file(unit: str, path: str, content: str) -> list[File]:
        status = context.state.unit(unit)
        is_used = (status.active or status.enabled) and context.cluster.artifacts.cni != "none"
        return [File(path, NOTICE + content, needs=unit if unit in reload_verbs(context) else None)] if is_used else []

    patterns = _patterns(context)
    return [
        *file(
            layout.NETWORK_MANAGER_UNIT,
            "/etc/NetworkManager/conf.d/zz-slipway.conf",
            # += keeps the user's own list, in a file that is read earlier.
            f"[keyfile]\nunmanaged-devices+={';'.join(f'interface-name:{link}' for link in patterns)}\n",
        ),
        *file(
            layout.NETWORKD_UNIT,
            "/etc/systemd/network/00-slipway.network",
            f"[Match]\nName={' '.join(patterns)}\n\n[Link]\nUnmanaged=yes\n",
        ),
        *file(
            layout.NETWORKD_UNIT,
            "/etc/systemd/networkd.conf.d/slipway.conf",
            "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n",
        ),
    ]
