"""What a turn stops on a live control plane, and whether the gate will let it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...module_utils.shared import etcd_members, layout
from ..base.problems import Finding
from ..model.observed import Observed
from ..node.context import Cluster
from . import draining
from .host_plan import HostPlan
from .turn import Turn


class Stops(NamedTuple):
    etcd: bool
    api_server: bool


def stops(own: HostPlan, cluster: Cluster, *, anything: bool = False) -> Stops | None:
    """What may stop on this host. None where the gate has nothing to protect."""
    restarts = set(own.restarts)
    is_live_master = own.node.master and own.state.joined
    stops_service = own.state.has_member_service and (anything or layout.ETCD_UNIT in restarts)
    if own.waiver or not (stops_service or (is_live_master and (anything or restarts))):
        return None
    if cluster.etcd.apart is None:
        # A kubelet of another version may start every static pod anew.
        return Stops(etcd=anything or "etcd" in restarts or bool(cluster.new_version), api_server=True)
    return Stops(etcd=stops_service, api_server=is_live_master and restarts != {layout.ETCD_UNIT})


def obstacles_ahead(turns: Sequence[Turn], observed: Observed, cluster: Cluster) -> Iterable[Finding]:
    """A master that is down, and that no earlier turn repairs, would stop the run half way. This says so now."""
    repaired: set[str] = set()
    for turn in turns:
        for host, own in turn.plans.items():
            joins = own.joins_as == "master" and bool(own.changes.get("node"))
            stopped = stops(own, cluster, anything=turn.may_stop_anything)
            if joins:
                stopped = Stops(etcd=observed.is_stacked, api_server=True)
            excused = {*repaired, *own.blank_masters}
            if stopped and (reasons := _obstacles(observed, own.node.ip, stopped, excused, joins=joins)):
                verb = "join" if joins else "be taken out of service"
                yield Finding(host, f"it cannot {verb} while {'; '.join(reasons)}. Repair or remove that host first.")
            if _may_repair(own, observed):
                repaired.add(own.node.ip)


def _may_repair(own: HostPlan, observed: Observed) -> bool:
    """A host that is still drained was left in the middle of its turn, which this one finishes."""
    starts_anew = own.restarts or own.changes.get("node") or own.changes.get("member")
    return bool(starts_anew) or draining.is_cordoned(observed, own.node.name)


def _obstacles(observed: Observed, ip: str, stopped: Stops, excused: set[str], *, joins: bool) -> list[str]:
    everyone = observed.everyone
    apis = dict.fromkeys(() if observed.is_stacked else observed.present_masters(), False)
    apis |= {everyone.nodes[host].ip: bool(everyone.states[host].cluster) for host in observed.joined_masters}
    members = observed.members if observed.is_stacked or stopped.etcd else []
    if not (stopped.api_server and observed.live):
        apis = {}
    # A host's own state counts even after a turn of its own, but for the former self of one that joins.
    ignored = excused | {ip} if joins else excused - {ip}
    return etcd_members.obstacles(
        [member for member in members if etcd_members.address(member) not in ignored],
        ip,
        {other: is_ready for other, is_ready in apis.items() if other not in ignored},
        stops_etcd=stopped.etcd,
        joins=joins,
    )
