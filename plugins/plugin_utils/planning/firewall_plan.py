"""Whom the hosts' firewalls admit before any Node says so, and whom they would shut out."""

import ipaddress
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...module_utils.shared import layout, source_addresses
from ...module_utils.shared.state import HostState
from ..base import changes
from ..base.problems import Finding, some
from ..model import cidrs
from ..model.observed import Observed
from ..node import firewall
from ..node.context import Cluster, NodeContext

# Whoever loses these cannot work. One that only reads metrics is worth a warning.
_VITAL_PORTS = (layout.BGP_PORT, layout.ETCD_CLIENT_PORT, layout.ETCD_PEER_PORT)


def _sources(observed: Observed) -> dict[str, list[str]]:
    """By the address of each master and host of etcd that answered."""
    everyone = observed.everyone
    nodes = [everyone.nodes[host] for host in observed.spec.roster.control_plane if host in everyone.states]
    nodes = [node for node in nodes if node.ips]
    sources = {}
    for node in nodes:
        state = everyone.states[node.host]
        own = [*node.ips, *state.former_ips, *_beside(state, node.ip, [other.ip for other in nodes])]
        sources[node.ip] = source_addresses.of_host(own, state.addresses, state.default_routes)
    return sources


def _beside(state: HostState, ip: str, peers: Iterable[str]) -> list[str]:
    """The host's first address on each other network on which one of its peers is."""
    by_network = {cidrs.segment(state, own.ip): own.ip for own in reversed(state.addresses)}
    by_network.pop(cidrs.segment(state, ip), None)
    addresses = list(map(ipaddress.ip_address, peers))
    return [own for network, own in by_network.items() if any(address in network for address in addresses)]


def peers(observed: Observed, ips: Iterable[str]) -> firewall.Peers:
    """A host that did not answer keeps what the others have for it."""
    known = {
        ip: own for state in observed.everyone.states.values() for ip, own in firewall.recorded_peers(state).items()
    }
    known |= _sources(observed)
    return {ip: known.get(ip, [ip]) for ip in ips}


def with_peers(cluster: Cluster, observed: Observed) -> Cluster:
    return replace(
        cluster,
        peers=peers(observed, [*cluster.backends, *(cluster.etcd_hosts or ())]),
        has_firewall=any(settings.firewall == "open" for settings in observed.spec.settings.values()),
    )


def behind(observed: Observed, cluster: Cluster) -> list[str]:
    """The hosts whose firewall lacks a master or a member of etcd, whatever --limit says."""
    file = firewall.peers_file(cluster.peers)
    states = observed.everyone.states
    return [host for host, state in states.items() if file.path in state.owned and changes.stale([file], state)]


def check(observed: Observed, contexts: Mapping[str, NodeContext]) -> Iterable[Finding]:
    """On a host that gets the firewall now, these connections would be the last of their kind."""
    closing = {
        host: context
        for host, context in contexts.items()
        if context.state.clients and context.settings.firewall == "open" and host in observed.spec.in_play
    }
    if not closing:
        return
    own = {ip for node in (observed.live.nodes.values() if observed.live else ()) for ip in node.ips}
    own |= {address.ip for state in observed.everyone.states.values() for address in state.addresses}
    own |= {ip for node in observed.everyone.nodes.values() for ip in node.ips}
    for host, context in closing.items():
        job = firewall.job(context)
        admitted = list(map(ipaddress.ip_network, job["sources"]))
        for port, clients in context.state.clients.items():
            others = map(ipaddress.ip_address, set(clients) - own - set(context.cluster.peers))
            strangers = sorted(str(ip) for ip in others if not (ip.is_loopback or any(ip in cidr for cidr in admitted)))
            if strangers and any(_holds(opening, int(port)) for opening in job["ports"]):
                text = (
                    f"{some(strangers)} is connected to its port {port}, which will admit only the cluster. Add that"
                    " to slipway_firewall_sources, or set slipway_firewall to leave."
                )
                yield Finding(host, text, fatal=int(port) in _VITAL_PORTS)


def _holds(opening: str, port: int) -> bool:
    ports, _, protocol = opening.partition("/")
    first, _, last = ports.partition("-")
    return protocol == "tcp" and int(first) <= port <= int(last or first)
