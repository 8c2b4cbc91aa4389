"""`status`: report on the cluster, and fail if it is not healthy. Nothing changes."""

from ...module_utils.shared.state import Detail
from ..base.problems import Refusal
from ..controller import sourcing
from ..planning import status_report, status_table
from ..planning.plan import Inputs, Plan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..tasks.job_result import JOB_RESULT
from ..tasks.results import Result
from ..tasks.task import Task
from . import site


def make(_inputs: Inputs) -> Plan:
    steps = [
        Step("Make the report", _report, on=CONTROLLER, runs_in_check=True, shows="Show the report"),
        Step("Name what is wrong", _name_problems, on=CONTROLLER, runs_in_check=True),
    ]
    return Plan([], turns=[Turn.once("Report", steps)])


def _report(task: Task) -> Result:
    inputs = sourcing.with_network_settled(task.inputs())
    spec = inputs.spec
    observed = inputs.with_etcd_settled().observed.as_recorded().everyone
    drift = site.OPERATION.plan(inputs) if inputs.artifacts and observed.joined_masters and not spec.set_aside else None
    balancers = [host for host in spec.roster.load_balancers if host in inputs.unreachable]
    report = status_report.report(observed, drift, spec.set_aside, balancers, task.now)
    task.write_report(spec.common.status_file, report)
    for note in status_report.quota_warnings(observed):
        task.warn(note)
    with task.job_result() as result:
        result.verdict = "healthy" if report["healthy"] else "unhealthy"
        result.problems = report["problems"]
    return {"summary": status_table.lines(report, task.now)}


def _name_problems(task: Task) -> None:
    if problems := task.stored(JOB_RESULT).problems:
        raise Refusal("The cluster is not healthy.", *(f"- {problem}" for problem in problems))


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY,
    changes_cluster=False,
    uses=usage.only("status_file"),
    needs_artifacts=True,
    observes=(Detail.ETCD, Detail.VERSION_AND_NETWORK, Detail.STATIC_PODS, Detail.KUBELETS, Detail.BACKUP_SCHEDULE),
)
