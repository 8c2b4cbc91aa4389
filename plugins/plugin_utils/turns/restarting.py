"""Starting all masters' components at once, and only then waiting: no etcd member is healthy before most run."""

from collections.abc import Callable
from functools import partial

from ...module_utils.host.ledger import Host
from ...module_utils.shared import calls, layout
from ...module_utils.steps import recovery
from ..base.changes import Change
from ..planning import module_requests
from ..planning.host_plan import HostPlan
from ..planning.turn import Step
from ..tasks.task import Task

Issuer = Callable[[Task], module_requests.Issued]


def in_two_steps(own: HostPlan) -> dict[str, list[Change]]:
    """The master's changes, with those of its components shared out. They count as started once they are healthy."""
    changes = dict(own.changes)
    of_node = changes.pop("node")
    generated = [path for name in own.work.inputs for path in layout.generated_files(name)]
    launching = [each for each in of_node if each.verb in ("write", "remove") and each.subject not in generated]
    return changes | {"launch": launching, "wait": [each for each in of_node if each not in launching]}


def launch(issue: Issuer) -> Step:
    title = "Issue certificates, and start the control plane"
    return Step(title, partial(_as_if_joining, recovery.launch, issue), concerns=("launch",), is_always_due=True)


def _nothing(_: Task) -> module_requests.Issued:
    return module_requests.Issued([], {})


def _as_if_joining(function: Callable[[Host, calls.Join], None], issue: Issuer, task: Task) -> calls.Done:
    config = module_requests.configure(task.context, task.plan)
    return task.change(function, module_requests.join(task.context, task.plan, config, issue(task), task.ca))


WAIT = Step("Wait for the control plane", partial(_as_if_joining, recovery.wait, _nothing), concerns=("wait",))
