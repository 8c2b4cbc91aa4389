"""Bringing objects in any cluster to a wanted state, and waiting until they work."""

from urllib.parse import urlencode

from ..host import process, web
from ..shared import calls, k8s
from ..shared.errors import HostError, NotYet
from ..shared.k8s import Object, has_labels, revision
from . import kube, manifests, network_health, static_pods

_CONDITIONS = {"CustomResourceDefinition": "Established", "APIService": "Available", "Cluster": "Ready"}
_WORKLOADS = {"apps/v1": ("Deployment", "StatefulSet", "DaemonSet"), "batch/v1": ("Job",), "v1": ("Pod",)}
_CRASHES_ALLOWED = 2


def handle(request: calls.Rollout) -> calls.RolledOut:
    """With `check`, the API server says what would change. Only what has the `owner`'s labels is deleted."""
    api = kube.Api(access=request["access"], patience=request["patience"])
    applier = manifests.Applier(api, "karmada")
    timeout = request["timeout"]
    actions = []
    try:
        for item in request.get("apply", ()):
            if applier.would_change(item, timeout):
                if not request["check"]:
                    applier.apply([item], timeout)
                actions.append(f"apply {manifests.label(item)}")
        for item in request.get("delete", ()):
            live = applier.read(item)
            if live and has_labels(live, request["owner"]):
                if not request["check"]:
                    delete(api, str(applier.path(item)), manifests.label(item), timeout)
                actions.append(f"delete {manifests.label(item)}")
        for item in () if request["check"] else request.get("wait", ()):
            wait(api, applier, item, timeout)
    except HostError as error:
        raise HostError(str(error), actions) from None
    return {
        "actions": actions,
        "read": [applier.read(item) for item in request.get("read", ())],
        "listed": {name: (api.get(path) or {}).get("items") or [] for name, path in request.get("list", {}).items()},
    }


def delete(api: kube.Api, path: str, label: str, timeout: float) -> None:
    """A workload is gone only when its pods are."""
    has_pods = path.split("/")[-2] in ("deployments", "statefulsets", "daemonsets", "jobs")
    api.call("DELETE", path, {"propagationPolicy": "Foreground" if has_pods else "Background"})

    def check() -> None:
        if metadata := api.metadata(path):
            text = f"it is still there, with the finalizers {', '.join(metadata.get('finalizers', ['kubernetes']))}"
            raise NotYet(text)

    process.wait_for(f"{label} to go", check, timeout, interval=0.5)


def _is_workload(item: Object) -> bool:
    return item["kind"] in _WORKLOADS.get(item["apiVersion"], ())


def has_readiness(item: Object) -> bool:
    return _is_workload(item) or item["kind"] in ("CustomResourceDefinition", "APIService")


def wait(
    api: kube.Api, applier: manifests.Applier, item: Object, timeout: float, *, excuses_crashes: bool = False
) -> None:
    """`excuses_crashes` is for programs that may exit until another is up."""
    first_counts: dict[str, int] = {}
    unready: list[Object] = []

    def check() -> None:
        live = applier.read(item)
        if live is None and item["kind"] != "Job":
            raise NotYet("it does not exist")
        if not (live and (why := _why_not_rolled_out(api, live) if _is_workload(live) else _why_not_ready(live))):
            return
        unready[:] = _unready_pods(api, live) if _is_workload(live) else []
        for pod in () if excuses_crashes else unready:
            crashes = sum(entry["restartCount"] for entry in pod["status"].get("containerStatuses", ()))
            if crashes - first_counts.setdefault(pod["metadata"]["uid"], crashes) >= _CRASHES_ALLOWED:
                raise HostError(f"{manifests.label(live)} keeps exiting.")
        conditions = {entry["type"]: entry for entry in live.get("status", {}).get("conditions") or ()}
        reasons = [conditions[name].get("message", name) for name in ("ReplicaFailure", "Failed") if name in conditions]
        reasons += (f"{pod['metadata']['name']}: {k8s.why_not_ready(pod)}" for pod in unready[:3])
        if _is_workload(live) and ("Failed" in conditions or live["status"].get("phase") == "Failed"):
            raise HostError(f"{manifests.label(live)} has failed: {'; '.join(reasons)}")
        raise NotYet("; ".join(reasons) or why)

    try:
        process.wait_for(manifests.label(item), check, timeout, interval=0.5)
    except HostError as error:
        raise HostError(f"{error}{log_tail(api, unready[0]) if unready else ''}") from None


def _why_not_ready(item: Object) -> str:
    if wanted := _CONDITIONS.get(item["kind"]):
        conditions = item.get("status", {}).get("conditions") or ()
        match: Object = next((condition for condition in conditions if condition["type"] == wanted), {})
        return "" if match.get("status") == "True" else match.get("message") or f"it is not {wanted} yet"
    if item.get("type") == "kubernetes.io/service-account-token" and "token" not in item.get("data", ()):
        return "the cluster has not issued its token"
    if item.get("spec", {}).get("type") == "LoadBalancer" and not item["status"].get("loadBalancer"):
        return "no load balancer has given it an address. Choose another type of Service."
    return ""


def _unready_pods(api: kube.Api, workload: Object) -> list[Object]:
    pods = [workload] if workload["kind"] == "Pod" else network_health.pods_in(api, workload)
    return [pod for pod in pods if revision(pod) == revision(workload) and not k8s.is_ready(pod)]


def _why_not_rolled_out(api: kube.Api, workload: Object) -> str:
    kind = workload["kind"]
    spec = workload["spec"]
    status = workload["status"]
    if kind == "Pod":
        return "" if k8s.is_ready(workload) or status["phase"] == "Succeeded" else "it is not ready"
    if kind == "Job":
        return "" if status.get("completionTime") or spec.get("suspend") else "it has not ended"
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return "its controller has not seen it"
    strategy = spec.get("updateStrategy", {})
    rolls = not (
        spec.get("paused") or strategy.get("type") == "OnDelete" or strategy.get("rollingUpdate", {}).get("partition")
    )
    if kind == "DaemonSet":
        wanted = status["desiredNumberScheduled"]
        available = status.get("numberAvailable", 0)
        # A node that is down has no working pod, and stalls the rollout.
        down = {node["metadata"]["name"] for node in api.items(kube.NODES) if not k8s.is_ready(node)}
        if down and rolls:
            unready = [pod for pod in _unready_pods(api, workload) if pod["spec"].get("nodeName") not in down]
            is_done = not unready and available >= wanted - len(down)
        else:
            is_done = not rolls or available == wanted == status.get("updatedNumberScheduled", 0)
    else:
        wanted = spec["replicas"]
        available = status.get("availableReplicas", 0)
        is_done = available == wanted and (
            not rolls or status.get("replicas", 0) == status.get("updatedReplicas", 0) == wanted
        )
    return "" if is_done else f"{available} of {wanted} pods are available"


def log_tail(api: kube.Api, pod: Object) -> str:
    path = f"{kube.pod_path(pod)}/log"
    for previous in ("false", "true"):
        try:
            lines = api.text(f"{path}?{urlencode({'tailLines': 2000, 'previous': previous})}").splitlines()
        except web.HttpError:
            continue
        if lines:
            return f"\n{pod['metadata']['name']} said:\n{static_pods.log_summary(lines)}"
    return ""
