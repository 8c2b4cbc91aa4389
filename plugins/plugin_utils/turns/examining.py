"""The turns in which `status` and `doctor` examine the cluster and its hosts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from ...module_utils.shared import layout
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.operations.examination import ClusterExamination, Examination, Examine, ExamineCluster
from ...module_utils.shared.state import Detail
from ...module_utils.steps.examining import cluster as on_master
from ...module_utils.steps.examining import host as on_host
from ..base.problems import Invalid
from ..controller.addons import chart_rendering
from ..diagnosis import examined, redaction
from ..diagnosis.examined import Examined
from ..diagnosis.faults import Fault
from ..model.observed import Observed, Silence
from ..planning.plan import Inputs
from ..planning.turn import CONTROLLER, Step, Turn
from ..settings.table import TABLE
from ..tasks import calling, run_store
from ..tasks.task import Task

DETAILS = (Detail.ETCD, Detail.VERSION_AND_NETWORK, Detail.STATIC_PODS, Detail.KUBELETS, Detail.BACKUP_SCHEDULE)
_TITLE = "Examine the cluster"
_CLUSTER = run_store.Key[ClusterExamination]("examination of the cluster")
# By host.
_REQUEST = run_store.Key[Examine]("request to examine")
_EXAMINATION = run_store.Key[Examination]("examination")
_LOST = run_store.Key[Silence]("lost in the examination")


def observed_of(inputs: Inputs) -> Observed:
    return inputs.with_etcd_settled().observed.as_recorded().everyone


def hosts_of(inputs: Inputs) -> list[str]:
    return [host for host in inputs.states if host in inputs.spec.in_play]


def turns(inputs: Inputs, *, is_thorough: bool) -> list[Turn]:
    observed = observed_of(inputs)
    master = observed.joined_masters[0] if observed.live else CONTROLLER
    first = Step("Ask the API", partial(_ask_api, is_thorough), on=master, runs_in_check=True)
    each = Step("Try each host's services, limits and network", _examine, runs_in_check=True)
    # Hosts may share a disk, and would then measure each other.
    with_etcd = [host for host in hosts_of(inputs) if is_thorough and examined.has_etcd(observed, host)]
    timings = [
        Step(f"Time the syncs of etcd's disk on {host}", _time_disk, on=host, runs_in_check=True) for host in with_etcd
    ]
    return [Turn.once(_TITLE, [first]), Turn(_TITLE, hosts_of(inputs), [each, *timings])]


@contextmanager
def _loss_noted(task: Task) -> Iterator[None]:
    """A host that is lost now is a finding, and the others are still examined."""
    try:
        yield
    except calling.UNANSWERED as error:
        task.store.put(_LOST, calling.silence_of(error), task.host)


def _ask_api(is_thorough: bool, task: Task) -> None:
    inputs = task.inputs()
    known = Examined(observed_of(inputs))
    if known.observed.live:
        request = ExamineCluster(ip=known.observed.nodes[task.host].ip, cni=known.cni, tries_extensions=is_thorough)
        with _loss_noted(task):
            try:
                task.store.put(_CLUSTER, task.call(on_master.examine, request))
            except HostError as error:
                task.warn(f"{task.host}: the API stopped answering, so the report lacks what only it knows. {error}")
    known = replace(known, cluster=task.store.get(_CLUSTER))
    for host, own in examined.requests(known, hosts_of(inputs), is_thorough=is_thorough).items():
        task.store.put(_REQUEST, own, host)


def _examine(task: Task) -> None:
    with _loss_noted(task):
        # A line of a log may hold a secret.
        task.seal(_EXAMINATION, task.call(on_host.examine, task.stored(_REQUEST, task.host)), task.host)


def _time_disk(task: Task) -> None:
    if seen := task.unseal(_EXAMINATION, task.host):
        with _loss_noted(task):
            seen["disk_sync"] = task.call(on_host.time_disk, task.settings.etcd_dir or layout.ETCD_DIR)
            task.seal(_EXAMINATION, seen, task.host)


def results(task: Task, inputs: Inputs) -> tuple[Examined, dict[str, Silence]]:
    """Also return why each host that does not answer does not."""
    seen = {host: own for host in hosts_of(inputs) if (own := task.unseal(_EXAMINATION, host))}
    lost = {host: why for host in inputs.states if (why := task.store.get(_LOST, host))}
    unread = {host: task.store.silence(host) for host in inputs.unreachable}
    return Examined(observed_of(inputs), seen, task.store.get(_CLUSTER)), unread | lost


def _secrets(inputs: Inputs) -> Iterator[str]:
    yield from redaction.secrets_in(inputs.spec.common, TABLE)
    per_host = [name for name, entry in TABLE.items() if entry.per_host]
    for settings in inputs.spec.settings.values():
        yield from redaction.secrets_in(settings, per_host)
    for chart in filter(None, (addon.chart for addon in inputs.spec.common.addons)):
        # A file of values that cannot be read has reached no host from here.
        with suppress(Invalid):
            yield from redaction.whole(chart_rendering.values_of(chart))
    yield from filter(None, (state.registry_password for state in inputs.states.values()))


def redactor(inputs: Inputs) -> redaction.Redactor:
    return redaction.Redactor(_secrets(inputs))


def redacted(faults: Iterable[Fault], inputs: Inputs) -> list[Fault]:
    found = list(faults)
    if not any(fault.evidence for fault in found):
        return found
    hide = redactor(inputs).text
    return [replace(fault, evidence=hide(fault.evidence)) for fault in found]
