"""Taking nodes out of service and putting them back, with the user's own tasks in between."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from ...module_utils.shared import calls
from ...module_utils.steps import departure, gate, upgrade
from ..base.problems import Finding, Invalid
from ..controller import user_files
from ..model.observed import Observed
from ..planning import draining, fixed_settings, module_requests
from ..planning.plan import Inputs
from ..planning.turn import Step
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task

# By node name, once a drain has ended: whether its pods are gone.
WAS_EMPTIED = run_store.Key[bool]("emptied")
# By host, for one that has rebooted.
BOOT = run_store.Key[calls.Boot]("boot")


def groups(observed: Observed, order: Sequence[str]) -> tuple[list[list[str]], list[list[str]]]:
    """Return the hosts that go alone, and the batches of the others. A host with a member of etcd may reboot too."""
    nodes = observed.everyone.nodes
    alone = [host for host in order if nodes[host].master or nodes[host].has_member]
    workers = [host for host in order if not (nodes[host].master or nodes[host].has_member)]
    return [[host] for host in alone], draining.batches(observed, workers)


def drain(leader: str, later: Sequence[str] = ()) -> Step:
    """`later` names the nodes that pods are to avoid, until each has had its own turn."""
    return Step("Drain", partial(_drain, later), on=leader, concerns=("drain",))


def _drain(later: Sequence[str], task: Task) -> calls.Done:
    return drain_nodes(task, {own.node.name: own.node.host for own in task.plans if own.changes["drain"]}, later)


def drain_nodes(task: Task, hosts: Mapping[str, str | None], later: Sequence[str] = ()) -> calls.Done:
    """`hosts` has the inventory's host for each node's name, if there is one."""
    states = {name: task.store.get(run_store.STATE, host) if host else None for name, host in hosts.items()}
    live = task.stored(run_store.STATE, task.host).cluster
    reply = task.change(departure.drain_nodes, module_requests.drain(states, live, task.settings, later))
    for name in hosts:
        task.store.put(WAS_EMPTIED, name in reply["emptied"], name)
    return reply


def uncordon(leader: str) -> Step:
    """A node that was not drained must also be Ready before the next is touched."""
    return Step(
        "Wait until it is Ready, and uncordon", _uncordon, on=leader, concerns=("uncordon",), is_always_due=True
    )


def _uncordon(task: Task) -> calls.Done:
    nodes = [own.node for own in task.plans if own.node.is_node]
    boots = {node.name: boot for node in nodes if (boot := task.store.get(BOOT, node.host))}
    waiting = module_requests.nodes(task.cluster, [node.name for node in nodes], task.settings.timeout)
    return task.change(upgrade.uncordon, calls.Uncordon(**waiting, boots=boots))


def _record_version(task: Task) -> calls.Done:
    context = task.context
    fixed = fixed_settings.of(context.settings, task.cluster.artifacts)
    images = [image.reference for image in context.images]
    if task.cluster.upgrade.takes_workers_back:
        # kube-proxy and CoreDNS stay at the later release.
        images += context.state.images.get(context.settings.runtime) or ()
    return task.change(upgrade.record, calls.RecordVersion(fixed=fixed, runtime=context.host_runtime, images=images))


RECORD_VERSION = Step("Record the version", _record_version, concerns=("record",))


def users_tasks(title: str, setting: str, file: str | None, concerns: tuple[str, ...] = ()) -> list[Step]:
    """The step that includes the file of tasks which a setting names, if it names one."""
    if not file:
        return []
    path = Path(file).expanduser().absolute()
    check = partial(_check_file, f"slipway_{setting} {file}", path)
    step = Step(title, _begin, concerns=concerns, runs_in_check=True, check=check, tasks="your_tasks", target=str(path))
    return [step]


def _begin(task: Task) -> Result:
    """Slipway's own requests are retried, but a kubectl in the user's tasks fails on its first try."""
    if task.plan.state.cluster and not task.checking:
        task.call(gate.wait_for_endpoint, calls.Timed(timeout=task.settings.timeout))
    return task.report(task.planned)


def _check_file(label: str, path: Path, _task: Task, _inputs: Inputs) -> Iterable[Finding]:
    """A file that is missing must not show only once a node is drained."""
    try:
        user_files.read_text(path)
    except Invalid as error:
        yield Finding(None, f"{label} {error}")
