"""The `routed` network: objects for the cluster, and a service for each host."""

from ...module_utils.shared import k8s, layout
from ..base import rbac
from ..base.files import File, Service, quoted, to_json, unit_file
from ..settings.table import Settings
from . import agents
from .context import NodeContext


def objects() -> list[k8s.Object]:
    return rbac.nodes_may_watch_nodes("slipway:routed")


def service_of(
    settings: Settings, node_name: str, mtu: int, python: str, endpoint: str = layout.BALANCER_ENDPOINT
) -> Service:
    config = {
        "node": node_name,
        "pod_ranges": [str(cidr) for cidr in settings.pod_cidr],
        "mtu": settings.cni_mtu or mtu,
        "cni_folder": layout.CNI_CONFIG_DIR,
        "server": endpoint,
        "ca": f"{layout.PKI_DIR}/ca.crt",
        "identity": layout.KUBELET_IDENTITY,
    }
    start = f"{quoted(python)} -I {layout.ROUTED_AGENT} {layout.ROUTED_CONFIG}"
    files = (
        unit_file(layout.ROUTED_UNIT, "Routes to the other nodes' pods", {"ExecStart": start}, After="network.target"),
        File(layout.ROUTED_CONFIG, to_json(config), needs="restart"),
        File(layout.ROUTED_AGENT, agents.source("routed_agent.py"), needs="restart"),
    )
    return Service(layout.ROUTED_UNIT, files)


def service(context: NodeContext) -> Service | None:
    if context.cluster.artifacts.cni != "routed":
        return None
    address = context.state.address(context.node.ip)
    return service_of(
        context.settings, context.node.name, address.mtu if address else 1500, context.state.python, context.endpoint
    )
