"""`compliance`: hold the running hosts against the CIS Kubernetes Benchmark, and fail if a control does."""

from ...module_utils.shared.operations.compliance import Evidence
from ...module_utils.steps import compliance as on_host
from ..base.problems import Refusal
from ..compliance import controls, report
from ..planning.plan import Inputs, Plan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..tasks import calling, run_store
from ..tasks.job_result import JOB_RESULT
from ..tasks.results import Result
from ..tasks.task import Task

_EVIDENCE = run_store.Key[Evidence]("evidence")


def make(_inputs: Inputs) -> Plan:
    steps = [
        Step("Make the report", _report, on=CONTROLLER, runs_in_check=True, shows="Show the report"),
        Step("Name the controls that fail", _name_failures, on=CONTROLLER, runs_in_check=True),
    ]
    return Plan([], turns=[Turn.once("Report", steps)])


def _gather(task: Task) -> None:
    try:
        task.store.put(_EVIDENCE, task.call(on_host.gather, controls.WANTED), task.host)
    except calling.UNANSWERED as error:
        task.warn(f"{task.host} cannot be read, and fails each of its controls: {error}")


def _report(task: Task) -> Result:
    spec = task.stored(run_store.SPEC)
    seen = {host: own for host in spec.roster.hosts_and_etcd if (own := task.store.get(_EVIDENCE, host))}
    made = report.make(spec, seen, task.now)
    task.write_report(spec.common.compliance_file, made)
    with task.job_result() as result:
        result.problems = report.failures(made)
        result.verdict = "noncompliant" if result.problems else "compliant"
    return {"summary": report.lines(made)}


def _name_failures(task: Task) -> None:
    if failures := task.stored(JOB_RESULT).problems:
        raise Refusal("These controls fail.", *(f"- {failure}" for failure in failures))


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY,
    changes_cluster=False,
    check_request=report.check_exceptions,
    uses=usage.only("compliance_file", "compliance_exceptions", "kube_proxy_mode"),
    observes=None,
    read_host=_gather,
)
