"""The end of a run: labels and taints, every node Ready, and the pods of the network and of DNS."""

from contextlib import suppress

from ..cluster import kube, kubelet_access, network_health, own_pods, preference, tokens
from ..host.ledger import Host
from ..host.process import wait_for
from ..shared import k8s, layout, networks, node_marks
from ..shared.calls import Nodes, Readiness, Ready, Uncordon
from ..shared.errors import HostError, NotYet
from . import dns, traffic

_NOT_READY = "node.kubernetes.io/not-ready"


def finish(host: Host, request: Ready) -> Readiness:
    api = kube.Api(patience=request["timeout"])
    has_network = request["cni"] != "none"
    tokens.revoke_all(api)
    nodes: dict[str, k8s.Object] = {}

    def check() -> None:
        nodes.update({node["metadata"]["name"]: node for node in api.items(kube.NODES)})
        waiting = []
        for name, marks in request["marks"].items():
            if name not in nodes:
                waiting.append(f"{name} has not registered")
                continue
            if patch := node_marks.patch_for(nodes[name], marks):
                api.merge(f"{kube.NODES}/{name}", patch)
                host.did("mark", name)
            if has_network and not k8s.is_ready(nodes[name]):
                waiting.append(f"{name}: {k8s.why_not_ready(nodes[name])}")
            elif has_network and any(taint["key"] == _NOT_READY for taint in nodes[name]["spec"].get("taints", [])):
                waiting.append(f"{name} is Ready, but kube-controller-manager has not opened it to pods")
        if waiting:
            raise NotYet("; ".join(waiting[:10]))

    network = networks.NETWORKS[request["cni"]]
    names = set(request["marks"])
    timeout = request["timeout"]
    try:
        wait_for("the nodes to be Ready", check, timeout, interval=0.2 + len(names) / 200)
    except HostError as error:
        # A node is not Ready until an init container of the network's agent has written its file.
        raise HostError(f"{error}{network_health.log_tail(api, network.agent, names)}") from None
    # An upgrade that was interrupted may have left some.
    preference.stop_avoiding(api, nodes.values())
    not_ready = [name for name, node in nodes.items() if not k8s.is_ready(node)]
    if request["late_nodes"]:
        own_pods.restart(api, request, request["late_nodes"])
        host.did("restart", "the system's pods")
    if request["has_proxy"]:
        network_health.wait_for_daemons(api, network_health.PROXY, names, timeout, current=False)
    # A node is Ready once the network's file is there, whatever its agent does. A node that is down stalls a rollout.
    network_health.wait_for_daemons(api, network.agent, names, timeout, current=not not_ready)
    uninitialised = _uninitialised(api, request) if any(map(_is_uninitialised, nodes.values())) else []
    # Pods have nowhere to run while the cloud's controller has opened no node, or too few.
    has_pods = has_network and not uninitialised
    traffic.start_pods(api, request["new_nodes"] if has_pods else (), request["pause_image"])
    outcome = dns.converge(host, api, request, has_pods=has_pods) if request["has_dns"] else "waits"
    if has_pods:
        traffic.wait_for_pods(api, names, timeout)
        network_health.wait_for_controller(api, network, timeout)
    reachable = sorted(names - {*not_ready, *uninitialised, *request["requesting"]})
    silent = kubelet_access.silent(api, sorted(set(nodes) - {*names, *not_ready, *uninitialised}))
    return {
        "actions": host.actions,
        "nodes": len(nodes),
        "not_ready": not_ready,
        "silent": silent,
        "versions": {name: k8s.kubelet_version(node) for name, node in nodes.items()},
        "conditions": {name: list(ailing) for name, node in nodes.items() if (ailing := k8s.bad_conditions(node))},
        "uninitialised": uninitialised,
        "dns": outcome,
        "unreached": kubelet_access.unreached(api, reachable, patience=5),
        "targets": traffic.targets(api, network, silent) if has_pods else None,
    }


def wait_for_kubelets(api: kube.Api, request: Nodes, *, after_restore: bool = False) -> None:
    """Wait until each node is Ready as reported by the kubelet that runs now, and not by the one before it."""

    def heartbeat(name: str) -> str:
        lease = api.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}") or {}
        return str(lease.get("spec", {}).get("renewTime"))

    waiting = {name: heartbeat(name) if after_restore else None for name in request["names"]}

    def check() -> None:
        for name, old in list(waiting.items()):
            node = api.get(f"{kube.NODES}/{name}")
            if not node or not k8s.kubelet_version(node).startswith(f"v{request['version']}"):
                raise NotYet(f"{name} has not reported version {request['version']}")
            if old and heartbeat(name) == old:
                raise NotYet(f"{name} has not reached the API")
            if request["has_network"] and not k8s.is_ready(node):
                raise NotYet(f"{name}: {k8s.why_not_ready(node)}")
            del waiting[name]

    wait_for("the kubelets", check, request["timeout"], interval=0.5)
    agent = networks.NETWORKS[request["cni"]].agent
    network_health.wait_for_daemons(api, agent, request["names"], request["timeout"], current=False)


def wait_for_boots(api: kube.Api, request: Uncordon) -> None:
    """For most of a minute after a reboot, the cluster still says of a node and its pods what was true before."""

    def check() -> None:
        selectors = (networks.NETWORKS[request["cni"]].agent, network_health.PROXY)
        pods = [pod for selector in selectors for pod in network_health.pods_of(api, "daemonsets", selector)]
        for name, boot in request["boots"].items():
            node = api.get(f"{kube.NODES}/{name}")
            if not node or node["status"]["nodeInfo"]["bootID"] != boot["id"]:
                raise NotYet(f"{name} has not reported since its reboot")
            for pod in (pod for pod in pods if pod["spec"].get("nodeName") == name):
                states = [status["state"].get("running", {}) for status in pod["status"].get("containerStatuses", ())]
                if min((state.get("startedAt", "") for state in states), default="") < boot["after"]:
                    raise NotYet(f"{pod['metadata']['name']} has not started since the reboot of {name}")

    if request["boots"]:
        wait_for("the nodes to come back", check, request["timeout"], interval=0.5)


def _is_uninitialised(node: k8s.Object) -> bool:
    return any(taint["key"] == layout.UNINITIALISED for taint in node["spec"].get("taints", []))


def _uninitialised(api: kube.Api, request: Ready) -> list[str]:
    """Give the cloud's controller a minute, if there is one."""
    names: list[str] = []

    def check() -> None:
        names[:] = [node["metadata"]["name"] for node in api.items(kube.NODES) if _is_uninitialised(node)]
        if names:
            raise NotYet

    patience = min(60, request["timeout"]) if request["has_cloud_controller"] else 0
    with suppress(HostError):
        wait_for("the cloud", check, patience, interval=1)
    return names
