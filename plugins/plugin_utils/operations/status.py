"""`status`: report on the cluster, and fail if it is not healthy. Nothing changes."""

from ..base.problems import Refusal
from ..controller import sourcing
from ..diagnosis import all_faults, status_metrics, status_report, status_table
from ..diagnosis.faults import Kind
from ..model.observed import Observed
from ..planning.plan import Inputs, Plan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..tasks.job_result import JOB_RESULT
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import examining
from . import site

_MOST_SHOWN = 20


def make(inputs: Inputs) -> Plan:
    steps = [
        Step("Make the report", _report, on=CONTROLLER, runs_in_check=True, shows="Show the report"),
        Step("Name what is wrong", _name_problems, on=CONTROLLER, runs_in_check=True),
    ]
    return Plan([], turns=[*examining.turns(inputs, is_thorough=False), Turn.once("Report", steps)])


def _drift(inputs: Inputs, observed: Observed) -> Plan | None:
    if not (inputs.artifacts and observed.joined_masters) or inputs.spec.set_aside:
        return None
    return site.OPERATION.plan(inputs)


def _report(task: Task) -> Result:
    inputs = sourcing.with_network_settled(task.inputs())
    spec = inputs.spec
    examined, silences = examining.results(task, inputs)
    observed = examined.observed
    found = examining.redacted(all_faults.faults(examined, silences, task.now), inputs)
    report = status_report.report(observed, found, _drift(inputs, observed), spec.set_aside, task.now)
    task.write_report(spec.common.status_file, report)
    task.write_text(spec.common.metrics_file, status_metrics.text(report))
    for fault in found:
        if fault.kind is Kind.ETCD_QUOTA:
            task.warn(fault.sentence)
    with task.job_result() as result:
        result.verdict = "healthy" if report["healthy"] else "unhealthy"
        result.problems = report["problems"]
    return {"summary": status_table.lines(report, task.now)}


def _name_problems(task: Task) -> None:
    if problems := task.stored(JOB_RESULT).problems:
        lines = [f"- {problem}" for problem in problems[:_MOST_SHOWN]]
        if hidden := len(problems[_MOST_SHOWN:]):
            lines.append(f"{hidden} more are in the JSON of slipway_status_file.")
        raise Refusal("The cluster is not healthy.", *lines)


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY,
    changes_cluster=False,
    uses=usage.only("status_file", "metrics_file"),
    needs_artifacts=True,
    observes=examining.DETAILS,
)
