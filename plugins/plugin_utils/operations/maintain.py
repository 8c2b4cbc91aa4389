"""`maintain`: each host in turn is drained, patched and rebooted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from ...module_utils.shared import calls
from ...module_utils.shared.state import Detail
from ...module_utils.steps import maintain as on_host
from ..base.changes import Change
from ..base.problems import Finding, some, warning
from ..model.observed import Observed
from ..node import system
from ..node.context import Cluster
from ..planning import draining, plan
from ..planning.checks import membership, upgrade_checks
from ..planning.host_plan import HostPlan
from ..planning.turn import FINISH, Step, Turn
from ..running.operation import Operation
from ..settings import usage
from ..settings.table import Settings
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import draining as out_of_service
from ..turns import gate

REBOOT = Change("reboot", "the host")
# After that, what an unfinished run did to a host no longer stands for this one's work.
_RESUMABLE = timedelta(days=7)


def make(inputs: plan.Inputs) -> plan.Plan:
    spec = inputs.spec
    observed = inputs.observed.as_recorded()
    everyone = observed.everyone
    hosts = {host: _of_host(everyone, host, inputs.now) for host in everyone.in_play}
    order = [host for host, planned in hosts.items() if planned.verb != "keep"]
    # The one that an interrupted run left drained is finished first.
    order.sort(key=lambda host: not draining.is_cordoned(observed, hosts[host].node.name))
    findings = [*spec.findings, *membership.check_one_cluster(observed), *_check(everyone, order)]
    findings += draining.check(observed, [hosts[host].node.name for host in order if hosts[host].changes["drain"]])
    if done := [host for host in hosts if host not in order and _is_done(everyone, host, inputs.now)]:
        findings.append(warning(None, f"This goes on from a run that stopped, and had finished {some(done)}."))
    cluster = plan.cluster_as_it_is(everyone)
    alone, batches = out_of_service.groups(observed, order)
    turns = []
    for group in alone:
        turns += _turns("Maintain the masters, one at a time", group, hosts, cluster, spec.common)
    for group in batches:
        turns += _turns("Maintain the workers, in batches", group, hosts, cluster, spec.common)
    marked = [host for host, own in hosts.items() if own.verb != "keep" or own.state.maintained]
    turns.append(Turn(FINISH, marked, [Step("Note that the whole round is done", partial(_note, False))]))
    return plan.Plan(findings, cluster=cluster, nodes=everyone.nodes, hosts=hosts, turns=turns)


def _turns(
    title: str, group: Sequence[str], hosts: Mapping[str, HostPlan], cluster: Cluster, settings: Settings
) -> list[Turn]:
    away = [
        out_of_service.drain(cluster.leader),
        *out_of_service.users_tasks("Run your tasks", "maintain_tasks", settings.maintain_tasks, ("tasks",)),
        Step("Update the packages", _update, concerns=("update",)),
        Step(
            "Find out whether it must reboot", _decide_reboot, concerns=("reboot",), runs_in_check=True, tasks="reboot"
        ),
        Step("Wait for the kubelet", _wait_for_kubelet),
    ]
    back = [out_of_service.uncordon(cluster.leader), Step("Note that it is done", partial(_note, True))]
    return [Turn(title, group, away, hosts, may_stop_anything=True), Turn(title, group, back, hosts)]


def _is_done(observed: Observed, host: str, now: datetime) -> bool:
    return now.timestamp() - observed.states[host].maintained < _RESUMABLE.total_seconds()


def _of_host(observed: Observed, host: str, now: datetime) -> HostPlan:
    node = observed.nodes[host]
    state = observed.states[host]
    settings = observed.spec.common
    changes = {}
    if settings.maintain_tasks:
        changes["tasks"] = [Change("run", "your tasks")]
    if state.upkeep and state.upkeep["updates"]:
        changes["update"] = [Change("update", "the packages", reason=some(state.upkeep["updates"], 20))]
    is_automatic = settings.maintain_reboot == "auto"
    if settings.maintain_reboot == "always" or (is_automatic and state.upkeep and state.upkeep["must_reboot"]):
        changes["reboot"] = [REBOOT]
    elif is_automatic and changes:
        changes["reboot"] = [Change("reboot", "if that calls for it")]
    is_cordoned = node.is_node and draining.is_cordoned(observed, node.name)
    if not is_cordoned and (_is_done(observed, host, now) or not changes):
        return HostPlan(node, state, "keep", {})
    drains = draining.changes(observed, node.name, drains=node.is_node and draining.is_possible(observed))
    return HostPlan(node, state, "maintain", {"drain": drains["drain"], **changes, **drains})


def _check(observed: Observed, order: list[str]) -> Iterable[Finding]:
    spec = observed.spec
    live = observed.live
    if left := [host for host in spec.roster.load_balancers if host in spec.in_play and host not in observed.nodes]:
        yield warning(None, f"The load balancers {some(left)} are left alone. Patch them yourself, one at a time.")
    for host in (host for host in observed.unreachable if host in spec.in_play and host in observed.nodes):
        advice = "remove it" if observed.nodes[host].master else "leave it out with --limit"
        yield Finding(host, f"it is unreachable. Bring it back, or {advice}.")
    for host, state in observed.states.items():
        if state.upkeep and state.upkeep["trouble"]:
            yield Finding(host, f"its updates cannot be listed. Repair its repositories. {state.upkeep['trouble']}")
    if live is None:
        yield Finding(None, "No API server is ready, so no node can be drained. Run status.yml for the cause.")
        return
    for host in order:
        node = observed.nodes[host]
        state = observed.states[host]
        seen = live.nodes.get(node.name) if node.is_node else None
        is_down = seen and not (seen.ready or seen.drained)
        if is_down and state.record and upgrade_checks.has_network(observed, state.record):
            yield Finding(host, "it is not Ready. Repair it first, or leave it out with --limit.")


def _updates(task: Task, *, is_wanted: bool) -> calls.Updates:
    return {"is_wanted": is_wanted, "proxy": system.package_proxy(task.common)}


def _look_for_updates(task: Task) -> None:
    state = task.store.get(run_store.STATE, task.host)
    if state and (state.joined or state.has_member_service):
        upkeep = task.call(on_host.look, _updates(task, is_wanted=not task.common.maintain_tasks))
        task.store.put(run_store.STATE, replace(state, upkeep=upkeep), task.host)


def _update(task: Task) -> calls.Done:
    return task.change(on_host.update, _updates(task, is_wanted=True))


def _decide_reboot(task: Task) -> Result:
    is_due = REBOOT in task.planned
    if task.planned and not (is_due or task.checking):
        is_due = task.call(on_host.look, _updates(task, is_wanted=False))["must_reboot"]
    if is_due and not task.checking:
        # The updates may have taken an hour.
        gate.wait_for_the_others(task)
    # A server's firmware alone may take minutes.
    return {"is_due": is_due, "timeout": 3 * task.settings.timeout}


def _wait_for_kubelet(task: Task) -> None:
    if before := task.plan.state.upkeep:
        boot_id = task.call(on_host.wait, calls.Timed(timeout=task.settings.timeout))
        if boot_id != before["boot_id"]:
            task.store.put(out_of_service.BOOT, calls.Boot(id=boot_id, after=before["time"]), task.host)


def _note(is_done: bool, task: Task) -> None:
    task.change(on_host.note, is_done)


OPERATION = Operation(
    make,
    uses=usage.only(
        "maintain_tasks", "maintain_reboot", "drain_timeout", "force_drain", "http_proxy", "https_proxy", "no_proxy"
    ),
    observes=(Detail.ETCD, Detail.BUDGETS_AND_APIS, Detail.FRAGILE_PODS),
    read_host=_look_for_updates,
    is_for_joined_hosts=True,
)
