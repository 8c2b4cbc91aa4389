"""Whether the pods of the network and of kube-proxy work."""

from __future__ import annotations

from collections.abc import Collection

from ..host.process import wait_for
from ..shared import k8s, networks
from ..shared.errors import HostError, NotYet
from . import kube

PROXY = "k8s-app=kube-proxy"
_GENERATION = "deprecated.daemonset.template.generation"


def _workload(api: kube.Api, kind: str, selector: str) -> k8s.Object | None:
    """The first match in any namespace, for a user's own copy of the manifest may have moved it."""
    return next(iter(api.items(f"/apis/apps/v1/{kind}", labelSelector=selector)), None) if selector else None


def pods_in(api: kube.Api, workload: k8s.Object) -> list[k8s.Object]:
    selector = k8s.selector(workload["spec"]["selector"])
    pods = api.items(f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods", labelSelector=selector)
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def pods_of(api: kube.Api, kind: str, selector: str) -> list[k8s.Object]:
    workload = _workload(api, kind, selector)
    return pods_in(api, workload) if workload else []


def troubles(api: kube.Api, selector: str, nodes: Collection[str], *, current: bool = False) -> dict[str, str]:
    """By node, why a DaemonSet does not work there. With `current`, a pod that is yet to be replaced counts too."""
    daemons = _workload(api, "daemonsets", selector)
    if daemons is None:
        return dict.fromkeys(nodes if selector else (), f"there is no DaemonSet with the label {selector}")
    name = daemons["metadata"]["name"]
    generation = daemons["metadata"].get("annotations", {}).get(_GENERATION)
    current = current and daemons["spec"]["updateStrategy"]["type"] == "RollingUpdate"
    pods = {pod["spec"].get("nodeName"): pod for pod in pods_in(api, daemons)}
    reasons = {}
    for node in sorted(nodes):
        if node not in pods:
            reasons[node] = f"{name} has no pod there"
        elif not k8s.is_ready(pods[node]):
            reasons[node] = f"{pods[node]['metadata']['name']} is not ready ({k8s.why_not_ready(pods[node])})"
        elif current and pods[node]["metadata"]["labels"].get("pod-template-generation") != generation:
            reasons[node] = f"{name} has yet to replace its pod there"
    return reasons


def controller_error(api: kube.Api, network: networks.Network) -> str:
    deployment = _workload(api, "deployments", network.controller)
    if deployment is None or deployment["status"].get("readyReplicas") or not deployment["spec"]["replicas"]:
        return ""
    reason = next(map(k8s.why_not_ready, pods_in(api, deployment)), "it has no pod")
    return f"{deployment['metadata']['name']} is not ready ({reason})"


def wait_for_daemons(api: kube.Api, selector: str, nodes: Collection[str], timeout: float, *, current: bool) -> None:
    """A rollout takes one node after another, so each node that recovers starts the wait anew."""
    waiting: dict[str, str] = {}
    fewest = len(nodes)

    def check() -> None:
        nonlocal waiting
        waiting = troubles(api, selector, nodes, current=current)
        if waiting and len(waiting) >= fewest:
            first = sorted(waiting, key=lambda node: "yet to" in waiting[node])[:5]
            raise NotYet("; ".join(f"on {node}, {waiting[node]}" for node in first) + ".")

    while fewest:
        try:
            wait_for("kube-proxy" if selector == PROXY else "the pod network", check, timeout, 0.2 + len(nodes) / 200)
        except HostError as error:
            raise HostError(f"{error}{log_tail(api, selector, waiting)}") from None
        fewest = len(waiting)


def log_tail(api: kube.Api, selector: str, nodes: Collection[str]) -> str:
    for pod in pods_of(api, "daemonsets", selector):
        if pod["spec"].get("nodeName") in nodes and not k8s.is_ready(pod) and (log := kube.crash_log(pod)):
            return f"\n{pod['metadata']['name']} said:\n{log}"
    return ""


def wait_for_controller(api: kube.Api, network: networks.Network, timeout: float) -> None:
    def check() -> None:
        if trouble := controller_error(api, network):
            raise NotYet(trouble)

    wait_for("the pod network", check, timeout, interval=0.5)
