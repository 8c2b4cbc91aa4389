"""The one health and quorum gate that every change to a master passes first."""

from __future__ import annotations

from collections.abc import Collection

from . import etcd, kube, web
from .process import NotYet, wait_for


def obstacles(
    members: list[etcd.Member], ip: str, apis: dict[str, bool], *, stops_etcd: bool, joins: bool
) -> list[str]:
    """Why the master at `ip` may not be changed now. `apis` says which masters' API servers are ready."""
    own = etcd.member_at(members, ip)
    others = [member for member in members if member is not own]
    sick = [f"etcd member {etcd.label(each)} is unhealthy: {each['trouble']}" for each in others if not each["healthy"]]
    silent = [f"the API server at {other} is not ready" for other, ready in apis.items() if other != ip and not ready]
    if joins:
        return sick + silent
    # What is already down cannot be made worse, and may need this very change.
    serves_etcd = bool(own and own["healthy"])
    return (sick if apis.get(ip) or (serves_etcd and stops_etcd) else []) + (silent if apis.get(ip) else [])


def wait_until_safe(
    ip: str,
    masters: list[str],
    timeout: float,
    *,
    stops_etcd: bool = True,
    joins: bool = False,
    excused: Collection[str] = (),
) -> None:
    """`masters` are addresses at which to ask etcd. `excused` are blank masters whose turn is still to come."""

    def check() -> None:
        try:
            members = [member for member in etcd.Etcd(masters).members() if etcd.address(member) not in excused]
        except NotYet:
            # With expired or damaged certificates nothing answers, and reissuing them is the cure.
            if joins or any(web.is_healthy(kube.ready_url(master)) for master in masters):
                raise
            return
        apis = {address: web.is_healthy(kube.ready_url(address)) for address in map(etcd.address, members)}
        if found := obstacles(members, ip, apis, stops_etcd=stops_etcd, joins=joins):
            raise NotYet(f"{'; '.join(found)}. Repair or remove that master first.")

    wait_for("the other masters to be healthy", check, timeout, interval=1)
