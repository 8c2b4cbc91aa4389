"""A host's ports: those for everyone, and the inner ones for the cluster alone. A bare number is an IP protocol."""

from ...module_utils.shared import layout, networks
from ..addons import built_in
from ..cni import upstream_cni
from .context import NodeContext

API = f"{layout.API_PORT}/tcp"
_NODE_PORTS = ("30000-32767/tcp", "30000-32767/udp")
_PROXY_HEALTH = f"{layout.PROXY_HEALTH_PORT}/tcp"


def public(context: NodeContext) -> list[str]:
    if not context.node.is_node:
        return []
    ports = [API] if context.node.master else []
    # A cloud's load balancers ask kube-proxy whether a node serves.
    ports += [_PROXY_HEALTH] if context.settings.cloud_provider else []
    return [*ports, *_NODE_PORTS]


def _metrics(context: NodeContext) -> list[str]:
    components = ["kube-proxy"] if context.node.is_node else []
    components += ["etcd"] if context.has_etcd else []
    components += [layout.CONTROLLER_MANAGER, layout.SCHEDULER] if context.node.master else []
    return [f"{layout.METRICS_PORTS[name]}/tcp" for name in components]


def needed_by_cluster(context: NodeContext) -> list[str]:
    """The inner ports that the cluster's other hosts and its pods must reach."""
    ports = [f"{layout.ETCD_CLIENT_PORT}-{layout.ETCD_PEER_PORT}/tcp"] if context.has_etcd else []
    ports += _metrics(context) if context.settings.expose_metrics else []
    if context.node.is_node:
        ports += [f"{layout.KUBELET_PORT}/tcp", _PROXY_HEALTH]
        ports += [f"{layout.REGISTRY_PORT}/tcp"] if context.settings.embedded_registry and context.node.master else []
        ports += built_in.METALLB_PORTS if context.cluster.artifacts.has_built_in("metallb") else ()
        ports += upstream_cni.openings(context.cluster.artifacts.cni, context.settings)
    return [port for port in ports if port not in public(context)]


def inner(context: NodeContext) -> list[str]:
    """Every inner port, even one that is on loopback unless patched, and the pod network's health checks."""
    of_network = networks.NETWORKS[context.cluster.artifacts.cni].listens if context.node.is_node else ()
    return sorted({*needed_by_cluster(context), *_metrics(context), *(f"{port}/tcp" for port in of_network)})
