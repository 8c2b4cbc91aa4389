"""Which connections are tried before a node joins."""

from ...module_utils.shared import layout
from ...module_utils.shared.calls import Probe
from ..model.identity import Node
from ..model.observed import Observed


def _probe(origin: Node, peer: Node) -> Probe:
    ports = [layout.API_PORT] if peer.master else []
    ports += [layout.ETCD_CLIENT_PORT, layout.ETCD_PEER_PORT] if peer.master and origin.master else []
    return {"host": peer.host, "ip": peer.ip, "ports": [*ports, layout.KUBELET_PORT]}


def wanted(observed: Observed) -> dict[str, list[Probe]]:
    """Between each new node and every master, and to one more worker. So the work grows only with the new nodes."""
    spec, nodes, states = observed.spec, observed.nodes, observed.states
    known = [nodes[host] for host in spec.roster.hosts if host in states and nodes[host].ips]
    present = [node for node in known if node.host in spec.in_play or states[node.host].joined]
    new_nodes = set(observed.new_nodes)
    masters, workers = [node for node in present if node.master], [node for node in present if not node.master]
    pairs = [(master, other) for master in masters for other in present]
    pairs += [(worker, master) for worker in workers for master in masters]
    pairs += zip(workers, workers[1:] + workers[:1], strict=True)
    probes: dict[str, list[Probe]] = {}
    for origin, peer in pairs:
        if origin != peer and origin.host in spec.in_play and new_nodes & {origin.host, peer.host}:
            probes.setdefault(origin.host, []).append(_probe(origin, peer))
    return probes


def before_any_change(probes: list[Probe], observed: Observed) -> list[Probe]:
    """A peer whose firewall Slipway has yet to open can only be tried afterwards."""

    def will_open(host: str) -> bool:
        state = observed.states[host]
        return bool(state.firewall) and not state.joined and observed.spec.settings[host].firewall == "open"

    return [probe for probe in probes if not will_open(probe["host"])]
