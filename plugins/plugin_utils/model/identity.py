"""A node's one name and its addresses. Neither is the SSH target, and the name lasts for the node's life."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace

from ...module_utils.shared.state import HostState
from ..base.problems import Finding, Invalid, some
from ..formats import kinds
from ..settings.table import Settings
from .inventory import Spec


@dataclass(frozen=True)
class Node:
    host: str
    name: str
    # One for each family of the cluster's CIDRs, in their order.
    ips: tuple[str, ...]
    master: bool
    runs_workloads: bool
    # It runs a member of etcd as a service.
    has_member: bool = False
    # False for a host that only runs etcd.
    is_node: bool = True

    @property
    def ip(self) -> str:
        return self.ips[0]


def identify(spec: Spec, states: Mapping[str, HostState]) -> tuple[dict[str, Node], list[Finding]]:
    """Every host of the inventory. For one that was not observed, the name may be "" and the addresses none."""
    masters = set(spec.roster.masters)
    workloads = set(spec.roster.nodes or spec.roster.masters)
    nodes = {}
    findings = []
    in_kubernetes = set(spec.roster.hosts)
    for host in spec.roster.hosts_and_etcd:
        settings = spec.settings[host]
        state = states.get(host)
        name = ""
        ips: tuple[str, ...] = ()
        try:
            name = _name(host, settings, state)
        except Invalid as error:
            findings += [] if "node_name" in spec.invalid else [Finding(host, str(error))]
        try:
            ips = _addresses(spec.addresses_of(host), settings, state)
            _check_listed(spec, host, state)
        except Invalid as error:
            findings += [] if {"node_ip", "service_cidr"} & spec.invalid else [Finding(host, str(error))]
        nodes[host] = Node(
            host, name, ips, host in masters, host in workloads, host in spec.roster.etcd, host in in_kubernetes
        )
    return nodes, [*findings, *duplicates(nodes.values(), states)]


def as_recorded(spec: Spec, states: Mapping[str, HostState]) -> dict[str, Node]:
    """The nodes of `identify`, except that a host's own record wins over settings that contradict it."""
    nodes = identify(spec, states)[0]
    for host, state in states.items():
        if (record := state.record or state.member) and host in nodes:
            nodes[host] = replace(nodes[host], name=record.name, ips=tuple(record.ips))
    return nodes


def _name(host: str, settings: Settings, state: HostState | None) -> str:
    if record := state and (state.record or state.member):
        if settings.node_name not in (None, record.name):
            raise Invalid(
                f"slipway_node_name {settings.node_name} differs from {record.name}, under which it joined."
                " A node cannot be renamed: keep that name, or remove the node and add it again."
            )
        return record.name
    if settings.node_name:
        return settings.node_name
    source, raw = ("hostname", state.hostname if state else "") if kinds.as_ip(host) else ("inventory name", host)
    try:
        name = kinds.node_name(raw) if raw else ""
    except Invalid as error:
        raise Invalid(f"its {source} {raw} {error} Give the node a name with slipway_node_name.") from None
    if kinds.as_ip(host) and name.split(".")[0] == "localhost":
        raise Invalid(f"its hostname {raw} cannot name a node. Give the node a name with slipway_node_name.")
    return name


def _check_listed(spec: Spec, host: str, state: HostState | None) -> None:
    """In kubespray's groups, `ip` is the node's address. Elsewhere a variable of that name may mean anything."""
    if spec.roster.masters_group == "kube_control_plane" and not spec.settings[host].node_ip:
        for listed in spec.listed_ips.get(host, ()):
            ip = kinds.as_ip(listed)
            if not ip or (state and state.addresses and not state.address(ip)):
                raise Invalid(f"its ip {listed} is not an address of this host. Correct it, or set slipway_node_ip.")


def _addresses(listed: list[str], settings: Settings, state: HostState | None) -> tuple[str, ...]:
    given = settings.node_ip or ()
    if state is None:
        return given or tuple(listed[:1])
    wanted = wanted_addresses(listed, settings, state)
    record = state.record or state.member
    if record and wanted != tuple(record.ips):
        old = ",".join(record.ips)
        cause = f"slipway_node_ip {','.join(given)} differs from {old}, with which it joined"
        if lost := [ip for ip in record.ips if not state.address(ip)]:
            cause = f"it joined with the address {lost[0]}, which it no longer has"
        way_out = f"run site.yml to move it to {','.join(wanted)}" if record.joined else "reset the host"
        raise Invalid(f"{cause}. Go back to that address, or {way_out}.")
    return wanted


def wanted_addresses(listed: list[str], settings: Settings, state: HostState) -> tuple[str, ...]:
    """A node keeps an address for as long as the host has it and slipway_node_ip names no other."""
    given = settings.node_ip or ()
    record = state.record or state.member
    kept = [ip for ip in record.ips if state.address(ip)] if record else []
    if record and kept == list(record.ips) and set(given) <= set(kept):
        return tuple(kept)
    families = [cidr.version for cidr in settings.service_cidr]
    for ip in given:
        if not state.address(ip):
            raise Invalid(
                f"slipway_node_ip {ip} is not an address of this host. It has"
                f" {some(a.ip for a in state.addresses) or 'none'}."
            )
        if kinds.family(ip) not in families:
            raise Invalid(
                f"slipway_node_ip {ip} is IPv{kinds.family(ip)}, but slipway_service_cidr has no such CIDR. Make them"
                " agree."
            )
    owned = [*given, *kept, *(ip for ip in listed if state.address(ip))]
    return tuple(
        next((ip for ip in owned if kinds.family(ip) == family), None) or _by_default_route(state, family)
        for family in families
    )


def _by_default_route(state: HostState, family: int) -> str:
    for route in (route for route in state.default_routes if route["family"] == family):
        on_device = [a for a in state.addresses if a.device == route["device"] and kinds.family(a.ip) == family]
        # A floating address comes as a single one, and a temporary one does not last.
        ranked = sorted(
            on_device, key=lambda a: (a.temporary, a.ip != route["source"], a.prefix == (32 if family == 4 else 128))
        )
        if ranked:
            return ranked[0].ip
    raise Invalid(
        f"it has no default route with an IPv{family} address, and the cluster's CIDRs are IPv{family}. Set"
        f" slipway_node_ip (it has {some(a.ip for a in state.addresses) or 'no address'}), or change the CIDRs."
    )


def duplicates(nodes: Iterable[Node], observed: Container[str]) -> Iterable[Finding]:
    by_name = defaultdict(list)
    by_ip = defaultdict(list)
    for node in nodes:
        by_name[node.name].append(node.host)
        # The SSH target of a host that was not observed may be a gateway that several share.
        for ip in node.ips if node.host in observed else ():
            by_ip[ip].append(node.host)
    for name, hosts in by_name.items():
        if name and len(hosts) > 1:
            yield Finding(None, f"{some(hosts)} would share the node name {name}. Give each its own slipway_node_name.")
    for ip, hosts in by_ip.items():
        if len(hosts) > 1:
            yield Finding(
                None,
                f"{some(hosts)} would share the address {ip}. If they are different hosts, give each its own"
                " slipway_node_ip.",
            )
