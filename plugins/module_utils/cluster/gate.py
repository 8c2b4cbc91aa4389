"""The one health and quorum gate that every change to a master passes first."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

from ..host import process, web
from ..shared import etcd_members
from ..shared.errors import NotYet
from . import api_address, etcd, kube


def wait_until_safe(
    ip: str,
    etcd_addresses: Sequence[str],
    timeout: float,
    *,
    masters: Sequence[str] | None = None,
    stops_etcd: bool = True,
    stops_api: bool = True,
    joins: bool = False,
    excused: Collection[str] = (),
    former: Collection[str] = (),
) -> None:
    """Once it is safe, the floating address and etcd's leadership move to another host.

    `excused` are blank masters whose turn is still to come. `former` are the addresses that this host leaves.
    `masters` is given where etcd is apart. Its members then count only if one of them is to stop.
    """

    def check() -> None:
        try:
            listed = etcd.Etcd(etcd_addresses).members() if masters is None or stops_etcd else []
        except NotYet:
            # With expired or damaged certificates nothing answers, and reissuing them is the cure.
            if joins or any(web.is_healthy(kube.ready_url(master)) for master in masters or etcd_addresses):
                raise
            return
        listed = etcd_members.as_moved(listed, dict.fromkeys(former, ip))
        members = [member for member in listed if etcd_members.address(member) not in excused]
        apis = _ready_apis(members, masters) if stops_api else {}
        if reasons := etcd_members.obstacles(members, ip, apis, stops_etcd=stops_etcd, joins=joins):
            raise NotYet(f"{'; '.join(reasons)}. Repair or remove that host first.")
        if any(is_ready for other, is_ready in apis.items() if other != ip):
            api_address.hand_over()
        if stops_etcd and not joins:
            _give_up_leadership(etcd_addresses, ip, members)

    process.wait_for("the other masters to be healthy", check, timeout, interval=1)


def _give_up_leadership(etcd_addresses: Sequence[str], ip: str, members: list[etcd_members.Member]) -> None:
    """A leader that is killed holds all writes up until an election. That is no reason to keep the gate shut."""
    if own := etcd_members.member_at(members, ip):
        with suppress(NotYet):
            etcd.Etcd(etcd_addresses).hand_over(own, members)


def wait_until_may_leave(
    ips: Sequence[str], etcd_addresses: Sequence[str], timeout: float, masters: Sequence[str] | None = None
) -> None:
    """Once the masters at `ips` have left, this waits for the cluster as it is."""

    def check() -> None:
        members = etcd.Etcd(etcd_addresses).members() if etcd_addresses else []
        if reasons := etcd_members.removal_obstacles(members, ips, _ready_apis(members, masters)):
            raise NotYet(f"{'; '.join(reasons)}. Repair that host first.")

    process.wait_for("the masters that stay to be healthy", check, timeout, interval=1)


def _ready_apis(members: list[etcd_members.Member], masters: Sequence[str] | None) -> dict[str, bool]:
    addresses = map(etcd_members.address, members) if masters is None else masters
    return {address: web.is_healthy(kube.ready_url(address)) for address in addresses}
