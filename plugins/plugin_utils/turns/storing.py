"""What the cluster stores: kubeadm's and the kubelet's configuration, kube-proxy, the network and the cloud."""

from ...module_utils.shared import calls, layout
from ...module_utils.shared.k8s import Object
from ...module_utils.steps import stored
from ..addons import cloud
from ..node import firewall
from ..planning import cluster_wide
from ..planning.plan import Plan
from ..planning.turn import Step
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task
from . import addons

# What the module `cni_manifest` hands on.
NETWORK_OBJECTS = run_store.Key[list[Object]]("network objects")


def store(plan: Plan) -> Step:
    changes = plan.cluster_changes.get("stored", [])
    title = "Store the configuration, and apply the network"
    return Step(title, _store, on=plan.leader, changes=changes, runs_in_check=True)


def _store(task: Task) -> Result:
    result = task.report(task.planned)
    if not task.planned:
        return result
    objects = _objects(task)
    if task.diffing:
        result["diff"] += _edits(task, objects)
    if task.checking:
        return result
    actions = task.change(stored.converge, _request(task, objects))["actions"]
    return result | {"changed": bool(actions), "actions": actions}


def _objects(task: Task) -> dict[str, list[Object]]:
    artifacts = task.cluster.artifacts
    parts = {change.subject for change in task.planned}
    objects = {}
    if layout.NETWORK_RECORD in parts:
        handed_on = task.store.get(NETWORK_OBJECTS)
        objects[layout.NETWORK_RECORD] = handed_on or cluster_wide.network_objects(artifacts.cni, artifacts.network)
    if layout.FIREWALL_RECORD in parts:
        objects[layout.FIREWALL_RECORD] = firewall.objects()
    if cloud.PART in parts:
        objects[cloud.PART] = addons.load(task)[cloud.PART].objects
    return objects


def _request(task: Task, objects: dict[str, list[Object]]) -> calls.Store:
    cluster = task.cluster
    inputs = cluster_wide.stored_inputs(task.context)
    workers = [own for own in task.stored(run_store.PLAN).hosts.values() if own.state.joined and not own.node.master]
    forced = []
    if cluster.left_endpoints or task.context.left_endpoints or cluster.is_restored:
        forced += ["kubeadm-config", "kube-proxy"]
    if cluster.is_restored:
        forced.append(layout.FIREWALL_RECORD)
    return {
        "inputs": {change.subject: inputs[change.subject] for change in task.planned},
        "objects": objects,
        "upgrading": bool(cluster.new_version),
        "is_new_cluster": cluster.is_new_cluster,
        "stopped_kubelets": [own.node.name for own in workers if not own.state.unit(layout.KUBELET_UNIT).active],
        "endpoint": "" if cluster.former_endpoint else task.context.endpoint,
        "forced": forced,
        "timeout": task.settings.timeout,
    }


def _edits(task: Task, wanted: dict[str, list[Object]]) -> list[Result]:
    """The diff of the objects that somebody has edited."""
    live = task.context.state.cluster
    objects = {name: items for name, items in wanted.items() if live and name in live.edited}
    if not (live and objects):
        return []
    paths = [path for name in objects for path in live.edited[name]]
    request = calls.Compare(objects=objects, paths=paths, timeout=task.settings.timeout)
    return list(addons.as_diff(task.call(stored.compare, request)))
