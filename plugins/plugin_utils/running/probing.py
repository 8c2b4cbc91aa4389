"""What hosts try before anything changes: each other's ports, new folders, a floating address, the user's servers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils.shared import calls, layout
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.operations.examination import Fit
from ...module_utils.steps import changing, probe
from ..base.problems import Finding
from ..diagnosis import capacity_faults, path_faults
from ..diagnosis.faults import Kind
from ..model.inventory import Spec
from ..node import data_dirs
from ..node.context import NodeContext
from ..planning import traffic_check
from ..planning.plan import Plan
from ..settings import endpoint
from ..tasks.run_store import Key
from ..tasks.task import Task


@dataclass
class _Trials:
    ports: Sequence[calls.Probe] = ()
    folders: Sequence[str] = ()
    floating_address: str = ""
    vacated: Sequence[str] = ()
    # The user's own balancer must work before a live cluster begins to move there.
    new_endpoint: str = ""
    uses_external_etcd: bool = False
    fitness: calls.Fitness | None = None


_TRIALS = Key[_Trials]("trials")
_OBSTACLES = Key[list[str]]("obstacles")
_FIT = Key[Fit]("fit")


def arrange(task: Task, plan: Plan, spec: Spec, contexts: Mapping[str, NodeContext]) -> list[str]:
    """Return the hosts that have something to try. `contexts` are those of the hosts that get software."""
    trials: dict[str, _Trials] = defaultdict(_Trials)
    for host, probes in plan.probes.items():
        if probes:
            trials[host].ports = probes
    for host in plan.balancer_changes:
        if address := plan.balancers[host].unclaimed_address:
            trials[host].floating_address = address
    for host, address in plan.unclaimed.items():
        trials[host].floating_address = address
    for host, endpoints in plan.vacated.items():
        trials[host].vacated = endpoints
    for host, context in contexts.items():
        if folders := data_dirs.new(context):
            trials[host].folders = list(folders.values())
    for host, request in _of_new_cluster(plan, contexts).items():
        trials[host].fitness = request
    is_down = plan.cluster and plan.cluster.moves_together
    wanted = "" if spec.roster.load_balancers or is_down else str(spec.common.api_endpoint or "")
    for own in (plan.hosts[host] for host in plan.changing_hosts):
        record = own.state.record
        if wanted and record and record.joined and endpoint.of_record(record.fixed) != wanted:
            trials[own.node.host].new_endpoint = wanted
        if spec.common.etcd_endpoints and own.node.master and plan.cluster:
            trials[own.node.host].uses_external_etcd = True
    for host, own_trials in trials.items():
        task.store.put(_TRIALS, own_trials, host)
    return list(trials)


def _of_new_cluster(plan: Plan, contexts: Mapping[str, NodeContext]) -> dict[str, calls.Fitness]:
    """A run that was interrupted has already put its images on the disks."""
    if not (plan.cluster and plan.cluster.is_new_cluster) or any(each.state.owned for each in contexts.values()):
        return {}
    ring = traffic_check.Ring({host: context.node.ips for host, context in contexts.items()})
    states = {host: context.state for host, context in contexts.items()}
    largest = traffic_check.largest_packet(contexts[plan.leader].settings, plan.nodes, states)
    return {
        host: {
            "addresses": ring.addresses_for(host),
            "largest": largest,
            "image_directory": context.settings.containerd_dir or layout.CONTAINERD_DATA,
            "etcd_directory": (context.settings.etcd_dir or layout.ETCD_DIR) if context.has_etcd else "",
        }
        for host, context in contexts.items()
    }


def findings(task: Task, plan: Plan, hosts: Sequence[str]) -> list[Finding]:
    obstacles = [Finding(host, f"it {text}") for host in hosts for text in task.store.get(_OBSTACLES, host) or ()]
    fits = {host: fit for host in hosts if (fit := task.store.get(_FIT, host))}
    host_at = {ip: host for host, node in plan.nodes.items() for ip in node.ips}
    faults = list(path_faults.of_packet_sizes(Kind.HOST_MTU, {host: fits[host]["paths"] for host in fits}, host_at))
    for host, fit in fits.items():
        faults += capacity_faults.of_gauges(host, fit["gauges"], is_blank=True)
        faults += capacity_faults.of_disk_sync(host, fit["disk_sync"])
    return [*obstacles, *(Finding(None, fault.sentence, fatal=not fault.is_warning) for fault in faults)]


def try_all(task: Task) -> None:
    trials = task.stored(_TRIALS, task.host)
    obstacles = []
    if trials.ports:
        obstacles += task.call(probe.ports, trials.ports)
    if trials.folders:
        obstacles += task.call(probe.data_folders, trials.folders)
    if trials.uses_external_etcd:
        obstacles += task.call(probe.external_etcd, _external_etcd(task))
    if trials.new_endpoint:
        obstacles += _of_new_endpoint(task, trials.new_endpoint)
    if trials.floating_address:
        obstacles += task.call(probe.floating_address, trials.floating_address)
    if trials.vacated:
        obstacles += task.call(probe.vacated, trials.vacated)
    if trials.fitness:
        task.store.put(_FIT, task.call(probe.fitness, trials.fitness), task.host)
    task.store.put(_OBSTACLES, obstacles, task.host)


def _of_new_endpoint(task: Task, wanted: str) -> list[str]:
    try:
        task.call(changing.reach_endpoint, calls.Reach(endpoint=wanted, masters=(), timeout=5))
    except HostError as error:
        return [f"does not reach slipway_api_endpoint {wanted}. Have that pass TCP on to the masters first. {error}"]
    return []


def _external_etcd(task: Task) -> calls.ExternalEtcd:
    context = task.context
    settings = context.settings
    flags = {arg["name"]: arg["value"] for arg in context.documents.cluster["apiServer"]["extraArgs"]}
    founds = context.is_first_master and not context.state.record
    return {
        "endpoints": settings.etcd_endpoints,
        "ca": settings.etcd_ca or "",
        "identity": f"{settings.etcd_cert}\n{settings.etcd_key}" if settings.etcd_cert else "",
        "prefix": flags.get("etcd-prefix", "/registry") if founds else "",
        # kubeadm asks each before a master joins.
        "needs_all": not context.state.joined,
    }
