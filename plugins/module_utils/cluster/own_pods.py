"""The pods of kube-proxy, the network and CoreDNS, which read the cluster's CA only as they start."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..host.process import wait_for
from ..shared import calls, k8s, networks
from ..shared.errors import NotYet
from ..shared.k8s import Object
from . import kube, network_health


def _workloads(request: calls.OwnPods) -> list[tuple[str, str]]:
    network = networks.NETWORKS[request["cni"]]
    daemons = [network_health.PROXY if request["has_proxy"] else "", network.agent]
    deployments = [network.controller, "k8s-app=kube-dns" if request["has_dns"] else ""]
    return [("daemonsets", each) for each in daemons if each] + [("deployments", each) for each in deployments if each]


def uids(api: kube.Api, request: calls.OwnPods) -> set[str]:
    return {pod["metadata"]["uid"] for each in _workloads(request) for pod in network_health.pods_of(api, *each)}


def restart(api: kube.Api, request: calls.OwnPods, nodes: Collection[str] | None = None) -> None:
    """Replace a fifth of the pods at a time, on the nodes that are Ready. A rolling update would stall at any other."""
    ready = {node["metadata"]["name"] for node in api.items(kube.NODES) if k8s.is_ready(node)}
    chosen = ready if nodes is None else ready & set(nodes)
    for workload in _workloads(request):
        pods = _pods_on(api, workload, chosen)
        size = max(1, len(pods) // 5)
        for first in range(0, len(pods), size):
            _replace(api, workload, pods[first : first + size], ready, request["timeout"])


def _pods_on(api: kube.Api, workload: tuple[str, str], nodes: set[str]) -> list[Object]:
    return [pod for pod in network_health.pods_of(api, *workload) if pod["spec"].get("nodeName") in nodes]


def _replace(api: kube.Api, workload: tuple[str, str], old: Sequence[Object], nodes: set[str], timeout: float) -> None:
    wanted = sum(map(k8s.is_ready, _pods_on(api, workload, nodes)))
    for pod in old:
        api.delete(kube.pod_path(pod))

    def check() -> None:
        pods = _pods_on(api, workload, nodes)
        if sum(map(k8s.is_ready, pods)) < wanted:
            raise NotYet("; ".join(k8s.why_not_ready(pod) for pod in pods if not k8s.is_ready(pod)) or "it has no node")

    wait_for(f"the new pod of {workload[1]}", check, timeout, interval=0.5)
