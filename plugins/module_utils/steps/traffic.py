"""Verifying that packets cross the pod network between nodes, and that DNS answers.

A node answers at its end of the network's tunnel, or else through a pod of kube-system. A new node gets a pod for this,
which stays until the check has passed, so that the next run repeats a check that failed.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ..cluster import kube, kubelet_access
from ..host.process import wait_for
from ..network import packets, pod_links, reach
from ..shared import convergence, k8s, layout, networks
from ..shared.calls import Nodes, Timed, TrafficTargets, TrafficTried, TryTraffic
from ..shared.errors import HostError, NotYet
from . import dns

_CALICO_TUNNELS = ("IPv4VXLANTunnelAddr", "IPv4IPIPTunnelAddr", "IPv6VXLANTunnelAddr")
_FLANNEL_BACKEND = "flannel.alpha.coreos.com/backend-type"


def _pod_name(node: str) -> str:
    return f"{layout.PROBE_APP}-{convergence.digest(node)[:10]}"


def start_pods(api: kube.Api, nodes: Collection[str], image: str) -> None:
    for node in nodes:
        spec = {
            "nodeName": node,
            "tolerations": [{"operator": "Exists"}],
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "containers": [{"name": "pause", "image": image}],
        }
        metadata = {"name": _pod_name(node), "labels": {"k8s-app": layout.PROBE_APP}}
        api.create(f"{kube.SYSTEM}/pods", {"metadata": metadata, "spec": spec})


def wait_for_pods(api: kube.Api, nodes: Collection[str], timeout: float) -> None:
    def check() -> None:
        for pod in api.system_pods(layout.PROBE_APP):
            if pod["spec"]["nodeName"] in nodes and not k8s.is_ready(pod):
                selector = f"involvedObject.uid={pod['metadata']['uid']}"
                events = api.items(f"{kube.SYSTEM}/events", fieldSelector=selector)
                warnings = [event["message"] for event in events if event["type"] == "Warning"]
                raise NotYet(f"on {pod['spec']['nodeName']}: {warnings[-1] if warnings else k8s.why_not_ready(pod)}")

    wait_for("a first pod on each new node", check, timeout)


def tunnel_addresses(node: k8s.Object) -> list[str]:
    annotations = node["metadata"].get("annotations", {})
    if annotations.get(_FLANNEL_BACKEND) in ("vxlan", "ipip"):
        return [str(ipaddress.ip_network(cidr)[0]) for cidr in node["spec"].get("podCIDRs", ())]
    return [annotations[key] for name in _CALICO_TUNNELS if (key := f"projectcalico.org/{name}") in annotations]


def targets(api: kube.Api, network: networks.Network, silent: Collection[str] = ()) -> TrafficTargets:
    """The addresses at which each Ready node can be expected to answer, unless it is known to be `silent`."""
    pod_policies, host_policies = (
        any(api.items(path, limit="1") for path in paths) for paths in (network.pod_policies, network.host_policies)
    )
    pods = api.items(f"{kube.SYSTEM}/pods", fieldSelector="status.phase=Running,spec.hostNetwork=false")
    probes = {
        pod["spec"]["nodeName"]: pod
        for pod in pods
        if pod["metadata"].get("labels", {}).get("k8s-app") == layout.PROBE_APP
    }
    others = {
        pod["spec"]["nodeName"]: pod for pod in pods if k8s.is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
    }

    def of_pod(pod: k8s.Object | None) -> list[str]:
        return [entry["ip"] for entry in pod["status"].get("podIPs", ())] if pod and not pod_policies else []

    ready = {node["metadata"]["name"]: node for node in filter(k8s.is_ready, api.items(kube.NODES))}
    nodes = {name: node for name, node in ready.items() if name not in silent}
    addresses = {
        name: of_pod(probes.get(name)) or ([] if host_policies else tunnel_addresses(node)) or of_pod(others.get(name))
        for name, node in nodes.items()
    }
    node_ips = {name: k8s.node_ips(node) for name, node in nodes.items()}
    return {"addresses": addresses, "node_ips": node_ips, "has_policies": pod_policies, "has_pods": bool(probes)}


def _connect(address: str) -> None:
    """Firewalls have kube-proxy's port open, and it logs no visit. A refusal has crossed the network too."""
    if obstacle := reach.obstacle((address, layout.PROXY_HEALTH_PORT), timeout=2):
        raise NotYet(obstacle)


def try_all(request: TryTraffic) -> TrafficTried:
    """Try DNS and each address from this host. A new node's routes and rules may take some seconds to arrive."""

    def outcome(check: Callable[[], None], patience: float) -> str:
        try:
            wait_for("an answer", check, patience)
        except HostError as error:
            return str(error).partition(": ")[2]
        return ""

    with ThreadPoolExecutor(len(request["addresses"]) + 1) as pool:
        lookup = pool.submit(outcome, partial(dns.ask, *request["dns"]), request["dns_patience"])
        jobs = {ip: pool.submit(outcome, partial(_connect, ip), request["patience"]) for ip in request["addresses"]}
    return {
        "dns": lookup.result(),
        "unreachable": {ip: job.result() for ip, job in jobs.items() if job.result()},
        "paths": packets.measure([*request["addresses"], *request["node_ips"]], request["largest"]),
        "old_mtu": pod_links.with_old_mtu(request["cni"]),
    }


def find_targets(request: Nodes) -> TrafficTargets:
    """A node that has just gone down stays Ready for most of a minute, so the kubelets of `names` are asked."""
    api = kube.Api(patience=request["timeout"])
    silent = kubelet_access.silent(api, request["names"])
    return targets(api, networks.NETWORKS[request["cni"]], silent)


def clean_up(request: Timed) -> None:
    api = kube.Api(patience=request["timeout"])
    for pod in api.system_pods(layout.PROBE_APP):
        api.delete(f"{kube.SYSTEM}/pods/{pod['metadata']['name']}", now=True)
