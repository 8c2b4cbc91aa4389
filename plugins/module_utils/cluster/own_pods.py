"""The pods of kube-proxy, the network and CoreDNS, which read the cluster's CA only as they start."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..host.process import wait_for
from ..shared import k8s
from ..shared.calls import OwnPods
from ..shared.errors import NotYet
from ..shared.k8s import Object
from ..shared.networks import NETWORKS
from . import kube, network_health


def _workloads(request: OwnPods) -> list[tuple[str, str]]:
    network = NETWORKS[request["cni"]]
    daemons = [network_health.PROXY * request["has_proxy"], network.agent]
    deployments = [network.controller, "k8s-app=kube-dns" * request["has_dns"]]
    return [("daemonsets", each) for each in daemons if each] + [("deployments", each) for each in deployments if each]


def uids(api: kube.Api, request: OwnPods) -> set[str]:
    return {pod["metadata"]["uid"] for each in _workloads(request) for pod in network_health.pods_of(api, *each)}


def restart(api: kube.Api, request: OwnPods, nodes: Collection[str] | None = None) -> None:
    """A fifth at a time, on the nodes that are Ready. A rolling update would stall at one that is not."""
    ready = {node["metadata"]["name"] for node in api.items(kube.NODES) if k8s.is_ready(node)}
    for workload in _workloads(request):
        pods = [
            pod
            for pod in network_health.pods_of(api, *workload)
            if pod["spec"].get("nodeName") in (ready if nodes is None else ready & set(nodes))
        ]
        size = max(1, len(pods) // 5)
        for first in range(0, len(pods), size):
            _replace(api, workload, pods[first : first + size], ready, request["timeout"])


def _replace(api: kube.Api, workload: tuple[str, str], old: Sequence[Object], nodes: set[str], timeout: float) -> None:
    def current() -> list[Object]:
        return [pod for pod in network_health.pods_of(api, *workload) if pod["spec"].get("nodeName") in nodes]

    wanted = sum(map(k8s.is_ready, current()))
    for metadata in (pod["metadata"] for pod in old):
        api.delete(f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}")

    def check() -> None:
        pods = current()
        if sum(map(k8s.is_ready, pods)) < wanted:
            raise NotYet("; ".join(k8s.why_not_ready(pod) for pod in pods if not k8s.is_ready(pod)) or "it has no node")

    wait_for(f"the new pod of {workload[1]}", check, timeout, interval=0.5)
