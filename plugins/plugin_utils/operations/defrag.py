"""`defrag`: compact etcd, defragment its members in turn with the leader last, and clear the alarm NOSPACE."""

from collections.abc import Callable
from functools import partial

from ...module_utils.host.ledger import Host
from ...module_utils.shared import calls, etcd_members
from ...module_utils.shared.state import Detail
from ...module_utils.steps import etcd_upkeep
from ..base.changes import Change
from ..base.problems import Finding, some, warning
from ..planning import plan
from ..planning.checks import membership
from ..planning.host_plan import HostPlan, Waiver
from ..planning.turn import FINISH, Step, Turn
from ..running.operation import Operation, Reads, Unfinished
from ..settings import usage
from ..tasks.task import Task


def make(inputs: plan.Inputs) -> plan.Plan:
    observed = inputs.observed.as_recorded().everyone
    if observed.spec.common.etcd_endpoints:
        return plan.Plan(
            [Finding(None, "slipway_etcd_endpoints is an unmanaged external etcd, which Slipway never changes.")]
        )
    findings = list(membership.check_one_cluster(observed))
    healthy = {etcd_members.address(member) for member in observed.members if member["healthy"]}
    order = [host for host in observed.member_hosts if host in observed.in_play and observed.nodes[host].ip in healthy]
    order.sort(key=lambda host: observed.states[host].etcd.get("leads", False))
    alarms = {alarm for host in order for alarm in observed.states[host].etcd.get("alarms", ())}
    if not order or "CORRUPT" in alarms:
        text = "No host of this run has an etcd member that serves. Run status.yml for the cause."
        return plan.Plan([*findings, Finding(None, text)])
    in_turn = {observed.nodes[host].ip for host in order}
    if others := [member for member in observed.members if etcd_members.address(member) not in in_turn]:
        names = some(map(etcd_members.label, others))
        findings.append(warning(None, f"Not defragmented, for they are down or outside this run: {names}."))

    # A full cluster takes no writes, and cannot even lose a dead master until it has room again.
    is_full = "NOSPACE" in alarms
    hosts = {}
    for host in order:
        changes = {"defragment": [Change("defragment", "etcd")]}
        if host == order[0]:
            changes = {"compact": [Change("compact", "etcd")], **changes}
        if host == order[-1] and is_full:
            changes["disarm"] = [Change("clear", "the alarm NOSPACE")]
        waiver = Waiver.ETCD_IS_FULL if is_full else None
        hosts[host] = HostPlan(observed.nodes[host], observed.states[host], "update", changes, waiver=waiver)
    steps = [
        Step("Compact, before the first", partial(_on_own_member, etcd_upkeep.compact), concerns=("compact",)),
        Step("Defragment", partial(_on_own_member, etcd_upkeep.defragment), concerns=("defragment",)),
    ]
    turns = [
        Turn("Defragment the members, one at a time", [host], steps, hosts, may_stop_anything=True) for host in order
    ]
    # Compacting rewrites pages, which can take a nearly full etcd over its quota after the plan was made.
    disarm = partial(_on_own_member, etcd_upkeep.disarm)
    last = Step("Clear the alarm NOSPACE, if it is raised", disarm, concerns=("disarm",), is_always_due=True)
    turns.append(Turn(FINISH, order[-1:], [last], hosts))
    return plan.Plan(findings, cluster=plan.cluster_as_it_is(observed), nodes=observed.nodes, hosts=hosts, turns=turns)


def _on_own_member(function: Callable[[Host, calls.OwnMember], None], task: Task) -> calls.Done:
    return task.change(function, calls.OwnMember(ip=task.plan.node.ip, timeout=task.settings.timeout))


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY & ~Unfinished.RESTORE,
    uses=usage.only(),
    reads=Reads.CONTROL_PLANE,
    observes=(Detail.ETCD,),
)
