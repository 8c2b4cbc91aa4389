"""Where etcd is, its members, and when one of them may be stopped."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict
from urllib.parse import urlsplit

from . import layout
from .errors import HostError


class Member(TypedDict):
    id: str
    name: str
    peers: list[str]
    clients: list[str]
    learner: bool
    healthy: bool
    trouble: str
    # Why the other members know its data to be unusable.
    damage: str


# The damage of data that is whole, but of a member that the cluster no longer has.
REMOVED = "its data is that of a member that was removed"
# A full member serves reads and deletions, and votes. `status` and `defrag` see to its alarm.
HEALTH_PATH = "/health?exclude=NOSPACE"


# Where etcd is: in a static pod on each master, in a service on each host of its group, or in someone else's care.
STACKED = "stacked"
SERVICE = "service"
EXTERNAL = "external"


def kind(fixed: Mapping[str, str]) -> str:
    """Where etcd is, by a record of fixed settings."""
    return fixed.get("etcd", STACKED)


def static_pods(of_kind: str) -> tuple[str, ...]:
    return layout.STATIC_PODS if of_kind == STACKED else layout.STATIC_PODS[1:]


def shared_files(of_kind: str, *, encrypted: bool) -> list[str]:
    """The files that every master holds, and every backup."""
    names = (*layout.AUTHORITY_FILES, layout.ENCRYPTION) if encrypted else layout.AUTHORITY_FILES
    return [name for name in names if not (of_kind == EXTERNAL and name.startswith("pki/etcd/"))]


class EtcdTopology(NamedTuple):
    """The addresses of the API servers, and of the members that Slipway keeps."""

    masters: tuple[str, ...]
    # None where each master has a member, and no other host does.
    apart: tuple[str, ...] | None = None

    @classmethod
    def of(cls, members: Iterable[Member]) -> EtcdTopology:
        """Stacked members tell the masters more surely than the Node objects, which anyone may delete."""
        return cls(tuple(sorted(map(address, members))))

    @property
    def addresses(self) -> tuple[str, ...]:
        """The IPs at which etcd is queried."""
        return self.masters if self.apart is None else self.apart

    @property
    def masters_apart(self) -> tuple[str, ...] | None:
        """The masters where etcd is apart. Without them, the gate takes the members for the masters."""
        return None if self.apart is None else self.masters


def peer_url(ip: str) -> str:
    return f"https://{layout.host_port(ip, layout.ETCD_PEER_PORT)}"


def client_url(ip: str) -> str:
    return f"https://{layout.host_port(ip, layout.ETCD_CLIENT_PORT)}"


def member_at(members: list[Member], ip: str) -> Member | None:
    """Whole addresses are compared: .3 is not .30."""
    matches = [member for member in members if peer_url(ip) in member["peers"]]
    if len(matches) > 1:
        raise HostError(f"etcd has {len(matches)} members at {peer_url(ip)}. Remove the stale ones with etcdctl.")
    return matches[0] if matches else None


def address(member: Member) -> str:
    return str(urlsplit(member["peers"][0]).hostname)


def as_moved(members: Iterable[Member], moves: Mapping[str, str]) -> list[Member]:
    """The members under their new addresses. `moves` has those by the old."""

    def moved(member: Member) -> Member:
        ip = moves.get(address(member))
        return {**member, "peers": [peer_url(ip)]} if ip else member

    return list(map(moved, members))


def label(member: Member) -> str:
    return f"{member['name'] or 'an unstarted member'} ({', '.join(member['peers'])})"


def quorum_without(members: list[Member], leaving: list[Member]) -> bool:
    voters = [member for member in members if not member["learner"] and member not in leaving]
    return sum(member["healthy"] for member in voters) > len(voters) // 2


def _troubles(members: Iterable[Member]) -> list[str]:
    return [f"etcd member {label(each)} is unhealthy: {each['trouble']}" for each in members if not each["healthy"]]


def replacement_obstacles(members: list[Member], ips: Sequence[str]) -> list[str]:
    """Why the members at `ips` may not be replaced now. The others must be a quorum even with those counted."""
    others = [member for member in members if address(member) not in ips]
    voters = [member for member in members if not member["learner"]]
    has_quorum = sum(member["healthy"] for member in voters if member in others) > len(voters) // 2
    return _troubles(others) or ([] if has_quorum else ["the other members of etcd have no quorum"])


def removal_obstacles(members: list[Member], ips: Sequence[str], apis: dict[str, bool]) -> list[str]:
    """Why the masters at `ips` may not leave now, in that order."""
    order = [member for ip in ips if (member := member_at(members, ip))]
    reasons = []
    if members and not all(quorum_without(members, order[:count]) for count in range(len(order) + 1)):
        down = ", ".join(label(member) for member in members if not member["healthy"] and member not in order)
        reasons.append(f"etcd would have no quorum, because {down or 'a member that leaves'} is down")
    if not any(ready for ip, ready in apis.items() if ip not in ips):
        reasons.append("no API server that stays is ready")
    return reasons


def obstacles(members: list[Member], ip: str, apis: dict[str, bool], *, stops_etcd: bool, joins: bool) -> list[str]:
    """Why the master at `ip` may not be changed now. `apis` says which masters' API servers are ready."""
    own = member_at(members, ip)
    unhealthy = _troubles(member for member in members if member is not own)
    unready = [f"the API server at {other} is not ready" for other, ready in apis.items() if other != ip and not ready]
    if joins:
        return unhealthy + unready
    # What is already down cannot be made worse, and may need this very change.
    serves_etcd = bool(own and own["healthy"])
    return (unhealthy if apis.get(ip) or (serves_etcd and stops_etcd) else []) + (unready if apis.get(ip) else [])
