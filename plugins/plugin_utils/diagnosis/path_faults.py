"""The faults on the way between two hosts. One host that many cannot reach is one fault, and not many."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...module_utils.shared import calls, layout
from ..base.problems import some
from ..planning import traffic_check
from .examined import Examined, has_etcd
from .faults import Fault, Kind

# etcd's default heartbeat interval, which its guide wants to be about the time there and back.
_HEARTBEAT = 0.100
_REFUSED = "Connection refused"


class _Failure(NamedTuple):
    origin: str
    target: str
    evidence: str
    port: str = ""


def _by_culprit(failures: list[_Failure]) -> Iterator[tuple[str, list[_Failure]]]:
    """The host that most failures are about comes first, and of two the one that was not reached."""
    while failures:
        as_target = Counter(failure.target for failure in failures)
        as_either = as_target + Counter(failure.origin for failure in failures)
        _, _, host = max((count, as_target[host], host) for host, count in as_either.items())
        yield host, [failure for failure in failures if host in (failure.origin, failure.target)]
        failures = [failure for failure in failures if host not in (failure.origin, failure.target)]


def _others(host: str, failures: Iterable[_Failure]) -> tuple[str, ...]:
    return tuple(sorted({end for failure in failures for end in (failure.origin, failure.target)} - {host}))


def _of_ports(examined: Examined) -> Iterable[Fault]:
    def is_blocked(target: str, port: str, error: str) -> bool:
        """A refusal is a firewall's only where something listens."""
        return target in examined.hosts and (error != _REFUSED or int(port) in examined.hosts[target]["listening"])

    failures = [
        _Failure(origin, target, f"from {origin} to {layout.host_port(ip, int(port))}: {error}", port)
        for origin, seen in examined.hosts.items()
        for ip, errors in seen["unconnected"].items()
        for port, error in errors.items()
        if (target := examined.host_at.get(ip)) and is_blocked(target, port, error)
    ]
    for host, own in _by_culprit(failures):
        ports = ", ".join(sorted({failure.port for failure in own}, key=int))
        others = _others(host, own)
        fix = "Open it in the hosts' firewalls and in any security group. docs/reference/ports.md lists the ports."
        cause = f"TCP port {ports} is blocked between it and {some(others)}"
        yield Fault(Kind.BLOCKED_PORT, host, cause, fix, own[0].evidence, others)


def of_packet_sizes(
    kind: Kind, paths: Mapping[str, Mapping[str, calls.Path]], host_at: Mapping[str, str]
) -> Iterable[Fault]:
    """`paths` are by the host that measured them. Only those to the addresses of `host_at` count."""
    failures = [
        _Failure(origin, host_at[ip], f"from {origin} to {ip}, {traffic_check.loss(path)}")
        for origin, measured in paths.items()
        for ip, path in measured.items()
        if ip in host_at and traffic_check.loss(path)
    ]
    network = "the hosts' network" if kind is Kind.HOST_MTU else "the pod network"
    for host, own in _by_culprit(failures):
        others = _others(host, own)
        cause = f"large packets are lost on {network} between it and {some(others)}"
        yield Fault(kind, host, cause, traffic_check.MTU_ADVICE, own[0].evidence, others)


def _of_pod_traffic(examined: Examined, host_at: Mapping[str, str]) -> Iterable[Fault]:
    failures = [
        _Failure(origin, host_at[ip], f"from {origin} to {ip} on {host_at[ip]}: {error}")
        for origin, seen in examined.hosts.items()
        for ip, errors in seen["unconnected"].items()
        for error in errors.values()
        # A refusal has crossed the network.
        if ip in host_at and error != _REFUSED
    ]
    for host, own in _by_culprit(failures):
        others = _others(host, own)
        fix = traffic_check.likely_cause(examined.cni, examined.network_settings)
        cause = f"pod traffic does not pass between it and {some(others)}"
        yield Fault(Kind.POD_TRAFFIC, host, cause, fix, own[0].evidence, others)


def member_delays(examined: Examined, origin: str) -> dict[str, float]:
    """From one host with a member of etcd, the seconds there and back to each other that answers a ping."""
    observed = examined.observed
    return {
        target: path["delay"]
        for ip, path in examined.hosts[origin]["paths"].items()
        if has_etcd(observed, origin) and (target := examined.host_at.get(ip)) and has_etcd(observed, target)
    }


def _of_delays(examined: Examined) -> Iterable[Fault]:
    failures = [
        _Failure(origin, target, f"a packet takes {delay * 1000:.0f} ms from {origin} to {target} and back")
        for origin in examined.hosts
        for target, delay in member_delays(examined, origin).items()
        if delay > _HEARTBEAT
    ]
    for host, own in _by_culprit(failures):
        others = _others(host, own)
        cause = (
            f"its etcd member is too far from {some(others)} for etcd's default heartbeat of {_HEARTBEAT * 1000:.0f} ms"
        )
        fix = "Keep the members closer together, or raise etcd's heartbeat-interval and election-timeout."
        yield Fault(Kind.ETCD_DELAY, host, cause, fix, own[0].evidence, others, is_warning=True)


def _of_dns(examined: Examined) -> Iterable[Fault]:
    has_policies = bool(examined.cluster and examined.cluster["has_network_policies"])
    for host, seen in examined.hosts.items():
        if seen["dns"] and seen["dns"]["error"]:
            cause = f"DNS does not answer {'its pods' if seen['dns']['is_from_pod'] else 'it'}"
            fix = "Read the logs of CoreDNS and of that node's kube-proxy, and look for a rule that drops UDP port 53."
            fix += " A NetworkPolicy may also forbid it on purpose." if has_policies else ""
            yield Fault(Kind.DNS, host, cause, fix, seen["dns"]["error"], is_warning=has_policies)


def find(examined: Examined) -> Iterable[Fault]:
    paths = {host: seen["paths"] for host, seen in examined.hosts.items()}
    in_pod_network = {ip: host for host, ips in examined.pod_addresses.items() for ip in ips}
    yield from _of_ports(examined)
    yield from of_packet_sizes(Kind.HOST_MTU, paths, examined.host_at)
    yield from of_packet_sizes(Kind.POD_MTU, paths, in_pod_network)
    yield from _of_pod_traffic(examined, in_pod_network)
    yield from _of_delays(examined)
    yield from _of_dns(examined)
