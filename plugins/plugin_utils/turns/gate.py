"""The gate, which every turn passes that stops anything on a live master or a member of etcd."""

from dataclasses import replace

from ...module_utils.shared import calls
from ...module_utils.steps import gate
from ..base.invariants import present
from ..base.problems import Refusal, some
from ..node.context import Cluster
from ..planning import quorum, turn
from ..planning.plan import Inputs, Plan
from ..tasks.task import Task


def guarded(plan: Plan, inputs: Inputs) -> Plan:
    """The plan with the gate in each turn that needs it, and with what would keep that gate shut."""
    turns = turn.trimmed(plan.turns)
    if plan.cluster is None:
        if any(each.plans and each.may_stop_anything for each in turns):
            raise Refusal("This plan stops hosts, and has no cluster for the gate to ask.")
        return replace(plan, turns=turns)
    obstacles = quorum.obstacles_ahead(turns, inputs.observed.as_recorded(), plan.cluster)
    return replace(plan.with_findings(obstacles), turns=[_with_gate(each, plan.cluster) for each in turns])


def _with_gate(each: turn.Turn, cluster: Cluster) -> turn.Turn:
    if each.may_stop_anything and (unknown := set(each.hosts) - set(each.plans)):
        raise Refusal(f'The turn "{each.title}" may stop {some(sorted(unknown))}, and has no plan for that host.')
    gated = [host for host, own in each.plans.items() if quorum.stops(own, cluster, anything=each.may_stop_anything)]
    if not gated:
        return each
    if len(each.hosts) > 1:
        raise Refusal(f'The turn "{each.title}" stops {some(gated)}, and masters pass the gate one at a time.')
    before = turn.Step("Wait until the other masters are healthy", wait_for_the_others)
    after = turn.Step("Wait until this master is healthy", _wait_until_back)
    return replace(each, steps=[before, *each.steps, after])


def _stops(task: Task) -> quorum.Stops | None:
    return quorum.stops(task.plan, task.cluster, anything=present(task.turn).may_stop_anything)


def wait_for_the_others(task: Task) -> None:
    if stops := _stops(task):
        request: calls.Gate = {
            "ip": task.plan.node.ip,
            "etcd": [*task.cluster.etcd.addresses, *task.cluster.moves],
            "former": [old for old, new in task.cluster.moves.items() if new == task.plan.node.ip],
            "masters": task.cluster.etcd.masters_apart,
            "stops_etcd": stops.etcd,
            "stops_api": stops.api_server,
            "timeout": task.settings.timeout,
        }
        task.call(gate.wait, request)


def _wait_until_back(task: Task) -> None:
    """What was down before the turn may stay so until the next host is repaired too."""
    state = task.plan.state
    stops = present(_stops(task))
    of_api = stops.api_server and bool(state.cluster)
    of_service = stops.etcd and state.has_member_service and bool(state.etcd.get("has_leader"))
    if of_api or of_service:
        request = calls.Health(
            ip=task.plan.node.ip, of_api=of_api, of_service=of_service, timeout=task.settings.timeout
        )
        task.call(gate.wait_for_health, request)
