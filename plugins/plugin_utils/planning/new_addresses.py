"""Hosts whose addresses change. The plan takes each as already there, so all that names its address differs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.state import HostState, LiveCluster, Moving, Record
from ..base.problems import Invalid
from ..model import identity
from ..model.observed import Observed
from .plan import Inputs


def as_moved(inputs: Inputs) -> Inputs:
    """The inputs with the inventory's addresses in the hosts' records, and in all that the masters say of them."""
    states = dict(inputs.states)
    for host in inputs.spec.roster.hosts_and_etcd:
        # The plan's own checks say what is wrong with an address.
        with suppress(Invalid):
            if host in states:
                states[host] = _with_wanted_addresses(host, inputs)
    moving = [state for state in states.values() if state.moving]
    if not moving:
        return inputs
    moves = of_control_plane(moving)
    if _lacks_quorum(states, moves):
        states |= {host: _together(state) for host, state in states.items() if _is_control_plane(state)}
    ips = {record.name: record.ips for state in moving if (record := state.record)}
    return replace(inputs, states={host: _with_view(state, moves, ips) for host, state in states.items()})


def _record(state: HostState) -> Record | None:
    record = state.record or state.member
    return record if record and record.joined else None


def _is_control_plane(state: HostState) -> bool:
    return state.has_member_service or bool(state.joined and state.record and state.record.master)


def _with_wanted_addresses(host: str, inputs: Inputs) -> HostState:
    state = inputs.states[host]
    record = _record(state)
    if record is None or state.resetting:
        return state
    ips = list(identity.wanted_addresses(inputs.spec.addresses_of(host), inputs.spec.settings[host], state))
    if ips == list(record.ips):
        return state
    begun = state.moving or Moving(leaving=[], is_together=False)
    leaving = sorted({*begun["leaving"], record.ips[0]} - {ips[0]})
    return replace(
        state,
        record=state.record and replace(state.record, ips=ips),
        member=state.member and replace(state.member, ips=ips),
        recorded_ips=record.ips,
        former_ips=sorted(ip for ip in {*state.former_ips, *record.ips} - set(ips) if state.address(ip)),
        moving={**begun, "leaving": leaving},
        components={},
    )


def of_control_plane(states: Iterable[HostState]) -> dict[str, str]:
    """By each address that a master or a host of etcd leaves, its new one."""
    return {
        old: record.ips[0]
        for state in states
        if state.moving and _is_control_plane(state) and (record := _record(state))
        for old in state.moving["leaving"]
    }


def has_member(state: HostState) -> bool:
    record = state.record
    is_stacked = record and record.master and etcd_members.kind(record.fixed) == etcd_members.STACKED
    return state.has_member_service or bool(state.joined and is_stacked)


def _lacks_quorum(states: Mapping[str, HostState], moves: Mapping[str, str]) -> bool:
    """Whether etcd's members can meet only at their new addresses, or still do so by way of the old."""
    with_member = list(filter(has_member, states.values()))
    moving = [state.moving for state in with_member if state.moving]
    members = next(filter(None, (state.members for state in with_member)), [])
    is_redirected = any(each["is_together"] for each in moving)
    is_behind = any(etcd_members.address(member) in moves for member in members)
    return bool(moving) and (not members or (is_redirected and is_behind))


def _together(state: HostState) -> HostState:
    leaving = state.moving["leaving"] if state.moving else []
    return replace(state, moving=Moving(leaving=leaving, is_together=True), moves_together=True)


def _with_view(state: HostState, moves: Mapping[str, str], ips: Mapping[str, list[str]]) -> HostState:
    def url(endpoint: str) -> str:
        ip = moves.get(str(urlsplit(endpoint).hostname))
        return etcd_members.client_url(ip) if ip else endpoint

    def live(cluster: LiveCluster) -> LiveCluster:
        nodes = {name: replace(node, ips=ips.get(name, node.ips)) for name, node in cluster.nodes.items()}
        return replace(cluster, nodes=nodes, members=etcd_members.as_moved(cluster.members, moves))

    status = state.etcd.copy()
    if "members" in status:
        status["members"] = etcd_members.as_moved(status["members"], moves)
    endpoints = list(map(url, state.etcd_endpoints))
    return replace(state, cluster=state.cluster and live(state.cluster), etcd=status, etcd_endpoints=endpoints)


def lost(state: HostState) -> list[str]:
    """The addresses that the host leaves, and no longer has."""
    return [ip for ip in state.moving["leaving"] if not state.address(ip)] if state.moving else []


def vacated(observed: Observed) -> dict[str, list[str]]:
    """By host, the endpoints that it tries. If the cluster answers at one, these hosts are copies of others."""
    everyone = observed.everyone
    held = {own.ip for state in everyone.states.values() for own in state.addresses}
    of_all: list[str] = []
    of_host = {}
    for host, state in everyone.states.items():
        node = everyone.nodes[host]
        ports = [layout.API_PORT] if node.master else []
        ports += [layout.ETCD_CLIENT_PORT] if has_member(state) else []
        free = [ip for ip in lost(state) if ip not in held]
        of_all += (layout.host_port(ip, port) for ip in free for port in ports)
        of_host[host] = [layout.host_port(ip, layout.KUBELET_PORT) for ip in free if node.is_node]
    trials = {host: [*of_all, *of_host[host]] for host in everyone.in_play}
    return {host: endpoints for host, endpoints in trials.items() if endpoints}
