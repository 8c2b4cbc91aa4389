"""Which connections are tried before a node joins."""

from collections.abc import Iterable

from ...module_utils.shared import layout
from ...module_utils.shared.calls import Probe
from ..model.identity import Node
from ..model.observed import Observed

_WORKERS_TRIED = 24


def _probe(origin: Node, peer: Node, *, is_stacked: bool) -> Probe:
    ports = [layout.API_PORT] if peer.master and origin.is_node else []
    if (peer.master and origin.master and is_stacked) or (peer.has_member and origin.has_member):
        ports += [layout.ETCD_CLIENT_PORT, layout.ETCD_PEER_PORT]
    elif peer.has_member and origin.master:
        ports += [layout.ETCD_CLIENT_PORT]
    if peer.is_node and origin.is_node:
        ports += [layout.KUBELET_PORT]
    return {"host": peer.host, "ip": peer.ip, "ports": ports}


def of_pod_address(ip: str) -> Probe:
    """Firewalls have kube-proxy's port open, and it logs no visit."""
    return {"host": "", "ip": ip, "ports": [layout.PROXY_HEALTH_PORT]}


def between_hosts(everyone: Observed) -> dict[str, list[Probe]]:
    """For `doctor`: to and from the control plane, and from each worker to the next.

    Slipway's firewall, or one that it has yet to open, keeps a host that has not joined away by design.
    """
    states = everyone.states
    is_new_cluster = not any(state.joined for state in states.values())

    def counts(host: str) -> bool:
        state = states[host]
        return state.joined or state.has_member_service or (is_new_cluster and not state.firewall)

    known = [everyone.nodes[host] for host in states if everyone.nodes[host].ips and counts(host)]
    central = [node for node in known if node.master or node.has_member]
    workers = [node for node in known if node not in central]
    pairs = [(origin, peer) for origin in known for peer in central]
    # Each API server asks every kubelet anyway, so a master tries only a few.
    pairs += [(master, worker) for master in central for worker in workers[:_WORKERS_TRIED]]
    pairs += zip(workers, workers[1:] + workers[:1], strict=True)
    probes: dict[str, list[Probe]] = {}
    for origin, peer in pairs:
        if origin != peer:
            probes.setdefault(origin.host, []).append(_probe(origin, peer, is_stacked=everyone.is_stacked))
    return probes


def wanted(observed: Observed) -> dict[str, list[Probe]]:
    """Between each new node and every master, and to one more worker. So the work grows only with the new nodes."""
    spec = observed.spec
    known = [observed.nodes[host] for host in spec.roster.hosts if host in observed.states and observed.nodes[host].ips]
    present = [node for node in known if node.host in spec.in_play or observed.states[node.host].joined]
    new_nodes = set(observed.new_nodes)
    masters = [node for node in present if node.master]
    workers = [node for node in present if not node.master]
    pairs = [(master, other) for master in masters for other in present]
    pairs += [(worker, master) for worker in workers for master in masters]
    pairs += zip(workers, workers[1:] + workers[:1], strict=True)
    everyone = observed.everyone
    answering = (everyone.nodes[host] for host in spec.roster.etcd if host in everyone.states)
    members = [node for node in answering if node.ips]
    new_nodes |= {node.host for node in members if not everyone.states[node.host].has_member_service}
    pairs += [(origin, member) for origin in (*masters, *members) for member in members]
    probes: dict[str, list[Probe]] = {}
    for origin, peer in dict.fromkeys(pairs):
        if origin != peer and origin.host in spec.in_play and new_nodes & {origin.host, peer.host}:
            probes.setdefault(origin.host, []).append(_probe(origin, peer, is_stacked=observed.is_stacked))
    return probes


def of_moves(observed: Observed) -> dict[str, list[Probe]]:
    """Between each node that moves and the masters, at every address that they have while they move."""
    everyone = observed.everyone
    moving = [host for host in observed.in_play if everyone.states[host].recorded_ips]
    masters = [everyone.nodes[host] for host in observed.joined_masters]
    origins = dict.fromkeys([*moving, *(observed.joined_masters if moving else ())])
    return {
        origin: [
            Probe(host=master.host, ip=ip, ports=[layout.API_PORT])
            for master in masters
            for ip in (*master.ips[:1], *everyone.states[master.host].former_ips[:1])
            if master.host != origin
        ]
        for origin in origins
        if origin in observed.spec.in_play
    }


def before_any_change(origin: str, probes: list[Probe], observed: Observed) -> list[Probe]:
    """A way that Slipway has yet to open can only be tried afterwards."""
    everyone = observed.everyone

    def is_new(host: str) -> bool:
        state = everyone.states[host]
        node = everyone.nodes[host]
        return (node.is_node and not state.joined) or (node.has_member and not state.has_member_service)

    def will_open(host: str) -> bool:
        return bool(everyone.states[host].firewall) and is_new(host) and observed.spec.settings[host].firewall == "open"

    def open_now(probe: Probe) -> Probe:
        is_stranger = is_new(origin) and layout.FIREWALL_CONFIG in everyone.states[probe["host"]].owned
        return {**probe, "ports": [port for port in probe["ports"] if port == layout.API_PORT or not is_stranger]}

    return _with_ports(open_now(probe) for probe in probes if not will_open(probe["host"]))


def before_joining(probes: list[Probe]) -> list[Probe]:
    """A kubelet's firewall admits a node only once that has registered."""
    return _with_ports(
        {**probe, "ports": [port for port in probe["ports"] if port != layout.KUBELET_PORT]} for probe in probes
    )


def _with_ports(probes: Iterable[Probe]) -> list[Probe]:
    return [probe for probe in probes if probe["ports"]]
