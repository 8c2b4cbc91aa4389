"""Emptying nodes through evictions, which respect disruption budgets."""

import re
from collections.abc import Sequence
from functools import partial

from ..host import process, web
from ..host.ledger import Host
from ..shared import calls, k8s, layout
from ..shared.errors import HostError, NotYet
from ..shared.state import Budget, FragilePods
from . import kube, preference

# On a node that Slipway cordoned, so that even a later run knows whose cordon it is.
_CORDONED = "slipway.kubernetes/cordoned"


def drain(host: Host, api: kube.Api, request: calls.Drain) -> list[str]:
    """Return the emptied nodes. All are cordoned first, so that no pod moves twice. A failure undoes our cordons."""
    names = request["names"]
    emptied = []
    try:
        if request["later"]:
            preference.avoid_only(api, request["later"])
        for name in names:
            if not _node(api, name)["spec"].get("unschedulable"):
                _cordon(api, name, True)
        if not request["force"]:
            for name in names:
                _require_controllers(api, name)
        if names[1:]:
            _evict_ahead(api, names)
        for name in names:
            # A pod that tolerates the cordon may come back, so only those that are there now count.
            uids = {pod["metadata"]["uid"] for pod in _evictable_pods(api, name)}
            process.wait_for(
                f"{name} to drain", partial(_evict_all, api, name, uids, request), request["drain_timeout"], interval=1
            )
            host.did("drain", name)
            if uids.isdisjoint(pod["metadata"]["uid"] for pod in _evictable_pods(api, name)):
                emptied.append(name)
    except HostError as error:
        uncordon(api, names)
        preference.avoid_only(api, ())
        raise HostError(
            f"{error}\nSlipway's cordons are undone, and these nodes are otherwise as they were. Give the workload room"
            " or replicas elsewhere, raise slipway_drain_timeout, or set slipway_force_drain to delete its pods all"
            " the same."
        ) from None
    return emptied


def _evict_ahead(api: kube.Api, names: Sequence[str]) -> None:
    """Different workloads leave all nodes at once. Each leaves one node after another, as it may lack a budget."""
    on_earlier_nodes: set[str] = set()
    for name in names:
        pods = _evictable_pods(api, name)
        if k8s.is_ready(_node(api, name)):
            for pod in filter(_has_controller, pods):
                if _controller(pod) not in on_earlier_nodes:
                    _evict(api, pod, force=False)
        on_earlier_nodes.update(map(_controller, pods))


def _require_controllers(api: kube.Api, name: str) -> None:
    """The plan has looked for pods without a controller too, but in a long run that was long ago."""
    lost = [_label(pod) for pod in _evictable_pods(api, name) if _is_at_work(pod) and not _has_controller(pod)]
    if lost and k8s.is_ready(_node(api, name)):
        raise HostError(f"No controller would bring back {', '.join(lost)}, on {name}.")


def fragile_pods(api: kube.Api) -> dict[str, FragilePods]:
    """The pods that lose something in a drain, by node."""
    found: dict[str, FragilePods] = {}
    for pod in api.pages("/api/v1/pods"):
        if _stays(pod) or not _is_at_work(pod):
            continue
        has_empty_dir = any("emptyDir" in volume for volume in pod["spec"].get("volumes", ()))
        if has_empty_dir or not _has_controller(pod):
            own = found.setdefault(pod["spec"]["nodeName"], {"without_controller": [], "with_empty_dir": []})
            own["with_empty_dir" if _has_controller(pod) else "without_controller"].append(_label(pod))
    return found


def _label(pod: k8s.Object) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _is_at_work(pod: k8s.Object) -> bool:
    """Whether the pod is the user's, on a node, and neither finished nor going."""
    metadata = pod["metadata"]
    is_over = pod["status"].get("phase") in ("Succeeded", "Failed") or "deletionTimestamp" in metadata
    is_probe = metadata["namespace"] == "kube-system" and metadata.get("labels", {}).get("k8s-app") == layout.PROBE_APP
    return bool(pod["spec"].get("nodeName")) and not (is_over or is_probe)


def _controller(pod: k8s.Object) -> str:
    """Its UID, or nothing."""
    return next((owner["uid"] for owner in pod["metadata"].get("ownerReferences", ()) if owner.get("controller")), "")


def _has_controller(pod: k8s.Object) -> bool:
    return bool(_controller(pod))


def pods_to_evict(api: kube.Api, name: str) -> list[str]:
    return list(map(_label, _evictable_pods(api, name)))


def is_cordoned_by_slipway(node: k8s.Object) -> bool:
    return _CORDONED in node["metadata"].get("annotations", {})


def uncordon(api: kube.Api, names: Sequence[str]) -> list[str]:
    """Return the nodes that had a cordon of ours. One that the user set stays."""
    nodes = {name: _node(api, name) for name in names}
    preference.stop_avoiding(api, nodes.values())
    cordoned = [name for name, node in nodes.items() if is_cordoned_by_slipway(node)]
    for name in cordoned:
        _cordon(api, name, False)
    return cordoned


def blocking_budgets(api: kube.Api) -> list[Budget]:
    """The disruption budgets that allow no eviction now, each with the nodes of the pods that it would hold."""
    budgets: list[Budget] = []
    for budget in api.items("/apis/policy/v1/poddisruptionbudgets"):
        status = budget.get("status", {})
        namespace = budget["metadata"]["namespace"]
        if status.get("expectedPods") and not status.get("disruptionsAllowed"):
            selector = k8s.selector(budget["spec"]["selector"])
            pods = api.items(f"/api/v1/namespaces/{namespace}/pods", labelSelector=selector)
            evicts_unready = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
            kept = [pod for pod in pods if not _stays(pod) and (k8s.is_ready(pod) or not evicts_unready)]
            budgets.append(
                {
                    "name": f"{namespace}/{budget['metadata']['name']}",
                    "nodes": sorted({pod["spec"]["nodeName"] for pod in kept if pod["status"]["phase"] == "Running"}),
                    "expectedPods": status["expectedPods"],
                    "desiredHealthy": status.get("desiredHealthy", 0),
                    "currentHealthy": status.get("currentHealthy", 0),
                }
            )
    return budgets


def _node(api: kube.Api, name: str) -> k8s.Object:
    return api.get(f"{kube.NODES}/{name}") or {"metadata": {}, "spec": {}}


def _cordon(api: kube.Api, name: str, on: bool) -> None:
    patch = {"metadata": {"annotations": {_CORDONED: "true" if on else None}}, "spec": {"unschedulable": on or None}}
    api.merge(f"{kube.NODES}/{name}", patch)


def _stays(pod: k8s.Object) -> bool:
    return any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", []))


def _evictable_pods(api: kube.Api, name: str) -> list[k8s.Object]:
    return [pod for pod in api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}") if not _stays(pod)]


def _evict_all(api: kube.Api, name: str, uids: set[str], request: calls.Drain) -> None:
    force = request["force"]
    is_ready = k8s.is_ready(_node(api, name))
    # Pods on a dead node never confirm their end. They go when its Node object does.
    if not is_ready and (force or name not in request["alive"]):
        return
    if pods := [pod for pod in _evictable_pods(api, name) if pod["metadata"]["uid"] in uids]:
        if not is_ready:
            raise NotYet("it has stopped being Ready, and may still run its pods.")
        reasons = [_evict(api, pod, force) for pod in pods]
        reasons.sort(key=lambda reason: "budget" not in reason)
        raise NotYet("; ".join(reasons[:5]) + ".")


def _evict(api: kube.Api, pod: k8s.Object, force: bool) -> str:
    """Return why the pod is still there."""
    name = pod["metadata"]["name"]
    path = kube.pod_path(pod)
    try:
        if "deletionTimestamp" not in pod["metadata"]:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            api.once("POST", f"{path}/eviction", eviction)
    except web.HttpError as error:
        if force:
            api.delete(path)
        elif budget := re.search(r"The disruption budget (\S+) ([^\"]*)", error.body):
            return (
                f"the disruption budget {pod['metadata']['namespace']}/{budget.group(1)} blocks the pod {name}: it"
                f" {budget.group(2).rstrip('.')}"
            )
        elif error.status != 404:
            return f"{_label(pod)} cannot be evicted: {error}"
    return f"{_label(pod)} is still stopping"
