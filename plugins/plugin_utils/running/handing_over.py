"""Filling the job's result, at the points that every run goes through."""

from collections.abc import Sequence

from ..base.changes import Change
from ..planning import plan_summary
from ..planning.plan import Inputs, Plan
from ..planning.turn import Step
from ..settings import endpoint
from ..tasks.results import Result
from ..tasks.task import Task


def note_plan(task: Task, plan: Plan, inputs: Inputs) -> None:
    with task.job_result() as result:
        result.version = _version(plan, inputs)
        result.endpoint = _endpoint(plan, inputs)
        result.backups = _newest_backups(inputs)
        for host, changes in (*plan.host_changes.items(), *plan.balancer_changes.items()):
            result.add_changes((change.words for change in changes), host)
        result.add_changes(change.words for change in plan_summary.cluster_changes(plan))


def note_step(task: Task, step: Step, reported: Result, *, is_last: bool) -> None:
    """A step that also runs in a check finds its changes only as it runs, so the plan may lack them."""
    has_own_changes = step.is_once and step.runs_in_check and reported.get("changed")
    if not (has_own_changes or is_last):
        return
    with task.job_result() as result:
        if has_own_changes:
            actions = [Change.of(action).words for action in reported.get("actions", ())]
            result.add_changes(actions or [step.title])
        if is_last and result.verdict == "failed":
            result.verdict = "succeeded"


def _joined_masters(inputs: Inputs) -> Sequence[str]:
    return inputs.observed.joined_masters if inputs.states else ()


def _version(plan: Plan, inputs: Inputs) -> str | None:
    if plan.cluster and inputs.artifacts and not plan.cluster.upgrade.takes_workers_back:
        return str(plan.cluster.artifacts.version)
    records = [record for host in _joined_masters(inputs) if (record := inputs.states[host].record)]
    if records:
        return records[0].fixed["version"]
    return str(inputs.artifacts.version) if inputs.artifacts and not inputs.states else None


def _endpoint(plan: Plan, inputs: Inputs) -> str | None:
    if plan.cluster and plan.leader in plan.nodes:
        settings = inputs.spec.with_settings(**plan.cluster.completed).common
        return endpoint.for_clients(settings, plan.nodes[plan.leader].ip)
    if masters := _joined_masters(inputs):
        observed = inputs.observed.as_recorded()
        return endpoint.for_clients(observed.spec.common, observed.nodes[masters[0]].ip)
    return None


def _newest_backups(inputs: Inputs) -> list[str]:
    """The newest on each master, in the form that slipway_backup_file takes."""
    newest = [
        (max((file["time"], file["path"]) for file in state.backups), host)
        for host, state in inputs.states.items()
        if state.backups
    ]
    return [f"{host}:{path}" for (_, path), host in sorted(newest, reverse=True)]
