"""Bringing objects in any cluster to a wanted state, and waiting until they work."""

from __future__ import annotations

from urllib.parse import urlencode

from ..host import web
from ..host.process import wait_for
from ..shared import k8s
from ..shared.calls import RolledOut, Rollout
from ..shared.errors import HostError, NotYet
from ..shared.k8s import Object, has_labels, revision
from . import kube, manifests, static_pods

_CONDITIONS = {"CustomResourceDefinition": "Established", "APIService": "Available", "Cluster": "Ready"}
_CRASHES_ALLOWED = 2


def handle(request: Rollout) -> RolledOut:
    """With `check`, the API server says what would change. Only what has the `owner`'s labels is deleted."""
    api = kube.Api(access=request["access"], patience=request["patience"])
    applier, timeout, actions = manifests.Applier(api, "karmada"), request["timeout"], []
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
                    _delete(api, applier, item, timeout)
                actions.append(f"delete {manifests.label(item)}")
        for item in () if request["check"] else request.get("wait", ()):
            _wait(api, applier, item, timeout)
    except HostError as error:
        raise HostError(str(error), actions) from None
    return {
        "actions": actions,
        "read": [applier.read(item) for item in request.get("read", ())],
        "listed": {name: (api.get(path) or {}).get("items") or [] for name, path in request.get("list", {}).items()},
    }


def _delete(api: kube.Api, applier: manifests.Applier, item: Object, timeout: float) -> None:
    """A workload is gone only when its pods are."""
    has_pods = item["kind"] in ("Deployment", "StatefulSet")
    api.call("DELETE", str(applier.path(item)), {"propagationPolicy": "Foreground" if has_pods else "Background"})

    def check() -> None:
        if applier.read(item):
            raise NotYet("it is still there")

    wait_for(f"{manifests.label(item)} to go", check, timeout, interval=0.5)


def _wait(api: kube.Api, applier: manifests.Applier, item: Object, timeout: float) -> None:
    first_counts: dict[str, int] = {}

    def check() -> None:
        live = applier.read(item)
        if live is None:
            raise NotYet("it does not exist")
        if "replicas" in live.get("spec", {}):
            _check_workload(api, live, first_counts)
        elif why := _why_not_ready(live):
            raise NotYet(why)

    try:
        wait_for(manifests.label(item), check, timeout, interval=0.5)
    except HostError as error:
        unready = _unready_pods(api, item) if "replicas" in item.get("spec", {}) else []
        raise HostError(f"{error}{_log_tail(api, unready[0]) if unready else ''}") from None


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
    selector = ",".join(f"{key}={value}" for key, value in workload["spec"]["selector"]["matchLabels"].items())
    pods = api.items(f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods", labelSelector=selector)
    return [pod for pod in pods if revision(pod) == revision(workload) and not k8s.is_ready(pod)]


def _check_workload(api: kube.Api, workload: Object, first_counts: dict[str, int]) -> None:
    status, wanted = workload["status"], workload["spec"]["replicas"]
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    if status.get("observedGeneration") == workload["metadata"]["generation"] and counts == {wanted}:
        return
    unready = _unready_pods(api, workload)
    for pod in unready:
        crashes = sum(entry["restartCount"] for entry in pod["status"].get("containerStatuses", ()))
        if crashes - first_counts.setdefault(pod["metadata"]["uid"], crashes) >= _CRASHES_ALLOWED:
            raise HostError(f"{manifests.label(workload)} keeps exiting.")
    refusals = [entry["message"] for entry in status.get("conditions", ()) if entry["type"] == "ReplicaFailure"]
    reasons = [*refusals, *(f"{pod['metadata']['name']}: {k8s.why_not_ready(pod)}" for pod in unready[:3])]
    raise NotYet("; ".join(reasons) or f"{status.get('availableReplicas', 0)} of {wanted} pods are available")


def _log_tail(api: kube.Api, pod: Object) -> str:
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}/log"
    for previous in ("false", "true"):
        try:
            lines = api.text(f"{path}?{urlencode({'tailLines': 2000, 'previous': previous})}").splitlines()
        except web.HttpError:
            continue
        if lines:
            return f"\n{pod['metadata']['name']} said:\n{static_pods.log_summary(lines)}"
    return ""
