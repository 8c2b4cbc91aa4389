"""A fault, and which faults only follow from another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto


class Kind(Enum):
    """In the order of the report. A cause stands before all that it can explain."""

    UNREACHABLE = auto()
    FAILED_CALL = auto()
    BLANK_HOST = auto()
    UNFIT_HOST = auto()
    LOST_ADDRESS = auto()
    UNFINISHED_RUN = auto()
    CLOCK = auto()
    DISK = auto()
    INODES = auto()
    MEMORY = auto()
    CONNTRACK = auto()
    INOTIFY = auto()
    EXPIRED_CERTIFICATE = auto()
    BLOCKED_PORT = auto()
    HOST_MTU = auto()
    LOAD_BALANCER = auto()
    RUNTIME = auto()
    KUBELET = auto()
    ETCD = auto()
    ETCD_ALARM = auto()
    QUORUM = auto()
    ETCD_HEALTH = auto()
    API_SERVER = auto()
    API_ENDPOINT = auto()
    FLOATING_ADDRESS = auto()
    CONTROLLER = auto()
    NODE_CONDITION = auto()
    SERVICE = auto()
    NOT_READY = auto()
    NETWORK_POD = auto()
    POD_MTU = auto()
    POD_TRAFFIC = auto()
    KUBELET_ACCESS = auto()
    COREDNS = auto()
    DNS = auto()
    WEBHOOK = auto()
    AGGREGATED_API = auto()
    CERTIFICATE = auto()
    FIREWALL = auto()
    MEMBERSHIP = auto()
    BACKUP = auto()
    ETCD_QUOTA = auto()
    SLOW_DISK = auto()
    ETCD_DELAY = auto()
    OLD_MTU = auto()


def headline(host: str | None, cause: str) -> str:
    is_named = host is None or cause.startswith((f"{host} ", f"etcd member {host} "))
    return cause if is_named else f"{host}: {cause}"


@dataclass(frozen=True)
class Fault:
    kind: Kind
    # None for the cluster as a whole.
    host: str | None
    # In Slipway's own words. What a program has said is evidence, from which secrets are taken out.
    cause: str
    fix: str = ""
    evidence: str = ""
    # The other hosts that it is about, such as the far end of a way that is blocked.
    peers: tuple[str, ...] = ()
    # It does no harm yet, or may be meant so.
    is_warning: bool = False
    effects: tuple["Fault", ...] = ()

    @property
    def hosts(self) -> set[str]:
        return {*filter(None, [self.host]), *self.peers}

    @property
    def headline(self) -> str:
        return headline(self.host, self.cause)

    @property
    def symptom(self) -> str:
        return f"{self.headline} ({self.evidence})." if self.evidence else f"{self.headline}."

    @property
    def sentence(self) -> str:
        return f"{self.symptom} {self.fix}".rstrip()


def _between(first: Kind, last: Kind) -> set[Kind]:
    return {kind for kind in Kind if first.value <= kind.value <= last.value}


_ALL_THAT_RUNS = _between(Kind.LOAD_BALANCER, Kind.AGGREGATED_API)
_OF_NODE = _between(Kind.NOT_READY, Kind.AGGREGATED_API)
_OF_CONTROL_PLANE = _between(Kind.ETCD, Kind.CONTROLLER)
# What each kind explains, on a host that both faults are about, or in the cluster as a whole.
_EXPLAINS = {
    Kind.UNREACHABLE: _between(Kind.BLOCKED_PORT, Kind.AGGREGATED_API),
    Kind.BLANK_HOST: _between(Kind.BLOCKED_PORT, Kind.AGGREGATED_API),
    Kind.LOST_ADDRESS: _between(Kind.BLOCKED_PORT, Kind.AGGREGATED_API),
    Kind.UNFINISHED_RUN: _ALL_THAT_RUNS,
    Kind.CLOCK: {Kind.EXPIRED_CERTIFICATE, Kind.KUBELET_ACCESS, Kind.NOT_READY},
    Kind.DISK: _ALL_THAT_RUNS | {Kind.BACKUP},
    Kind.INODES: _ALL_THAT_RUNS | {Kind.BACKUP},
    Kind.MEMORY: _ALL_THAT_RUNS,
    Kind.CONNTRACK: _between(Kind.BLOCKED_PORT, Kind.AGGREGATED_API),
    Kind.INOTIFY: {Kind.RUNTIME, Kind.KUBELET} | _OF_NODE,
    Kind.EXPIRED_CERTIFICATE: _ALL_THAT_RUNS - {Kind.LOAD_BALANCER, Kind.RUNTIME} | {Kind.BACKUP},
    Kind.BLOCKED_PORT: _between(Kind.QUORUM, Kind.CONTROLLER) | _OF_NODE,
    Kind.HOST_MTU: _between(Kind.QUORUM, Kind.CONTROLLER) | _OF_NODE,
    Kind.LOAD_BALANCER: {Kind.API_ENDPOINT} | _OF_NODE,
    Kind.RUNTIME: {Kind.KUBELET} | _OF_CONTROL_PLANE | _OF_NODE,
    Kind.KUBELET: _OF_CONTROL_PLANE | _OF_NODE,
    Kind.ETCD: _between(Kind.QUORUM, Kind.CONTROLLER) | {Kind.BACKUP},
    Kind.ETCD_ALARM: _between(Kind.ETCD_HEALTH, Kind.CONTROLLER) | _OF_NODE,
    Kind.QUORUM: _between(Kind.ETCD_HEALTH, Kind.CONTROLLER),
    Kind.ETCD_HEALTH: {Kind.API_SERVER, Kind.CONTROLLER},
    Kind.API_SERVER: {Kind.API_ENDPOINT, Kind.CONTROLLER, Kind.KUBELET_ACCESS},
    Kind.API_ENDPOINT: _OF_NODE,
    Kind.NODE_CONDITION: {Kind.NETWORK_POD, Kind.COREDNS, Kind.DNS},
    Kind.SERVICE: {Kind.POD_TRAFFIC, Kind.DNS},
    Kind.NOT_READY: _between(Kind.NETWORK_POD, Kind.DNS),
    Kind.NETWORK_POD: _between(Kind.POD_MTU, Kind.DNS) - {Kind.KUBELET_ACCESS},
    Kind.POD_TRAFFIC: {Kind.DNS, Kind.WEBHOOK, Kind.AGGREGATED_API},
    Kind.COREDNS: {Kind.DNS},
}
# With one of these the whole cluster is in trouble, whichever host it began on.
_SPREADS = {Kind.QUORUM, Kind.ETCD_ALARM, Kind.COREDNS}
# These are of the cluster as a whole, and have causes of their own unless a fault is about their pods' nodes.
_STANDS_ALONE = {Kind.COREDNS, Kind.WEBHOOK, Kind.AGGREGATED_API}


def _explains(cause: Fault, other: Fault) -> bool:
    if cause.is_warning or other.kind not in _EXPLAINS.get(cause.kind, ()):
        return False
    if cause.kind in _SPREADS or cause.hosts & other.hosts:
        return True
    return not other.hosts and other.kind not in _STANDS_ALONE


def folded(faults: Iterable[Fault]) -> list[Fault]:
    """The root causes in their order, each with all that follows from it."""
    ordered = sorted(dict.fromkeys(faults), key=lambda fault: (fault.is_warning, fault.kind.value))
    root_of: dict[Fault, Fault] = {}
    effects: dict[Fault, list[Fault]] = defaultdict(list)
    # Each fault is compared only with those that can be about it, or a thousand hosts would take minutes.
    by_host: dict[str | None, list[Fault]] = defaultdict(list)
    for fault in ordered:
        near: Sequence[Fault] = [each for host in (*sorted(fault.hosts), None) for each in by_host[host]]
        cause = next((each for each in (near if fault.hosts else root_of) if _explains(each, fault)), None)
        root_of[fault] = root_of[cause] if cause else fault
        if cause:
            effects[root_of[fault]].append(fault)
        for host in [None] if fault.kind in _SPREADS else fault.hosts:
            by_host[host].append(fault)
    return [replace(fault, effects=tuple(effects[fault])) for fault, root in root_of.items() if root is fault]
