"""Where etcd is, its members, and when one of them may be stopped."""

from __future__ import annotations

from collections.abc import Iterable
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


class EtcdTopology(NamedTuple):
    """Where etcd is. It is stacked: each master has a member, and no other host does."""

    masters: tuple[str, ...]

    @classmethod
    def of(cls, members: Iterable[Member]) -> EtcdTopology:
        """The members tell the masters more surely than the Node objects, which anyone may delete."""
        return cls(tuple(sorted(map(address, members))))

    @property
    def addresses(self) -> tuple[str, ...]:
        """The IPs at which etcd is queried."""
        return self.masters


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


def label(member: Member) -> str:
    return f"{member['name'] or 'an unstarted member'} ({', '.join(member['peers'])})"


def quorum_without(members: list[Member], leaving: list[Member]) -> bool:
    voters = [member for member in members if not member["learner"] and member not in leaving]
    return sum(member["healthy"] for member in voters) > len(voters) // 2


def obstacles(members: list[Member], ip: str, apis: dict[str, bool], *, stops_etcd: bool, joins: bool) -> list[str]:
    """Why the master at `ip` may not be changed now. `apis` says which masters' API servers are ready."""
    own = member_at(members, ip)
    peers = [member for member in members if member is not own]
    unhealthy = [f"etcd member {label(peer)} is unhealthy: {peer['trouble']}" for peer in peers if not peer["healthy"]]
    unready = [f"the API server at {other} is not ready" for other, ready in apis.items() if other != ip and not ready]
    if joins:
        return unhealthy + unready
    # What is already down cannot be made worse, and may need this very change.
    serves_etcd = bool(own and own["healthy"])
    return (unhealthy if apis.get(ip) or (serves_etcd and stops_etcd) else []) + (unready if apis.get(ip) else [])
