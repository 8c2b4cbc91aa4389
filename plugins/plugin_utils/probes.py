"""Which connections are tried before a node joins."""

from __future__ import annotations

from typing import Any

from ..module_utils import layout
from .identity import Node
from .membership import Survey

Probe = dict[str, Any]


def _probe(origin: Node, peer: Node) -> Probe:
    ports = [layout.API_PORT] if peer.master else []
    ports += [layout.ETCD_CLIENT_PORT, layout.ETCD_PEER_PORT] if peer.master and origin.master else []
    return {"host": peer.host, "ip": peer.ip, "ports": [*ports, layout.KUBELET_PORT]}


def wanted(survey: Survey) -> dict[str, list[Probe]]:
    """Between each newcomer and every master, and to one more worker. So the work grows only with the newcomers."""
    known = [
        survey.nodes[host] for host in survey.spec.roster.hosts if host in survey.states and survey.nodes[host].ips
    ]
    present = [node for node in known if node.host in survey.spec.in_play or survey.states[node.host].joined]
    newcomers = set(survey.newcomers)
    masters, workers = [node for node in present if node.master], [node for node in present if not node.master]
    pairs = [(master, other) for master in masters for other in present] + [
        (worker, master) for worker in workers for master in masters
    ]
    pairs += zip(workers, workers[1:] + workers[:1], strict=True)
    probes: dict[str, list[Probe]] = {}
    for origin, peer in pairs:
        if origin != peer and origin.host in survey.spec.in_play and newcomers & {origin.host, peer.host}:
            probes.setdefault(origin.host, []).append(_probe(origin, peer))
    return probes


def before_any_change(probes: list[Probe], survey: Survey) -> list[Probe]:
    """A peer whose firewall Slipway has yet to open can only be tried afterwards."""

    def will_open(host: str) -> bool:
        state = survey.states[host]
        return bool(state.firewall) and not state.joined and survey.spec.settings[host].firewall == "open"

    return [probe for probe in probes if not will_open(probe["host"])]
