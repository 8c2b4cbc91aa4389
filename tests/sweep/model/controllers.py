"""What kubelets and Kubernetes' controllers make of the objects. All of it happens at once."""

import time

from plugins.module_utils.shared import k8s, layout

from . import network

NODES = "/api/v1/nodes"
USERS_NAMESPACE = "default"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"


def _condition(is_met, kind="Ready"):
    return [{"type": kind, "status": str(bool(is_met))}]


def _stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def reconcile(world, server):
    connected = [
        machine for machine in world.machines.values() if network.store_of_kubelet(world, machine) is server.store
    ]
    for machine in connected:
        _report(world, server, machine)
    for node in server.items(NODES):
        node["status"]["conditions"] = _condition(node["metadata"]["name"] in (each.name for each in connected))
    nodes = {node["metadata"]["name"]: node for node in server.items(NODES)}
    _collect_orphans(server, nodes)
    for daemons in server.items("/apis/apps/v1/daemonsets"):
        for name in nodes:
            _keep_pod(server, daemons, "DaemonSet", name, [name])
    for deployment in server.items("/apis/apps/v1/deployments"):
        _keep_replicas(server, deployment, nodes)
    _run_pods(world, server, nodes)
    for machine in connected:
        pods = server.items(f"/api/v1/namespaces/{USERS_NAMESPACE}/pods", fields=f"spec.nodeName={machine.name}")
        machine.workloads = {pod["metadata"]["name"] for pod in pods}
    _sign_tokens(server)
    fill_statuses(server)


def _report(world, server, machine):
    """A kubelet registers once after its start. If its Node is deleted later, it does not come back."""
    kubelet, path = machine.services[layout.KUBELET_UNIT], f"{NODES}/{machine.name}"
    if not (kubelet.has_registered or server.read(path)):
        server.write(path, {"metadata": {"labels": {"kubernetes.io/hostname": machine.name}}, "spec": {}})
    kubelet.has_registered = True
    if node := server.read(path):
        node["status"] = {
            "addresses": [{"type": "InternalIP", "address": machine.node_ip}],
            "nodeInfo": {"kubeletVersion": f"v{kubelet.version}", "bootID": machine.boot_id},
        }
        server.write(f"{_LEASES}/{machine.name}", {"spec": {"renewTime": _stamp(world.clock)}})


def _collect_orphans(server, nodes):
    for path in server.paths_in("/api/v1/pods"):
        if server.read(path)["spec"]["nodeName"] not in nodes:
            server.delete(path)


def _keep_replicas(server, deployment, nodes):
    """Only CoreDNS and the user's workload get pods, and only CoreDNS tolerates the masters."""
    is_dns = deployment["metadata"]["name"] == "coredns"
    if not (is_dns or deployment["metadata"]["namespace"] == USERS_NAMESPACE):
        return
    fit = [
        name
        for name, node in nodes.items()
        if k8s.is_ready(node) and not node["spec"].get("unschedulable") and (is_dns or not _repels(node))
    ]
    for number in range(deployment["spec"]["replicas"]):
        taken = [
            pod["spec"]["nodeName"]
            for pod in server.items("/api/v1/pods", k8s.selector(deployment["spec"]["selector"]))
        ]
        _keep_pod(server, deployment, "ReplicaSet", number, sorted(fit, key=taken.count))


def _repels(node):
    return any(taint["effect"] != "PreferNoSchedule" for taint in node["spec"].get("taints", ()))


def _keep_pod(server, workload, owner, suffix, candidates):
    metadata = workload["metadata"]
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}-{suffix}"
    if candidates and not server.read(path):
        own = {
            "labels": workload["spec"]["selector"]["matchLabels"],
            "ownerReferences": [{"kind": owner, "uid": metadata["name"], "controller": True}],
        }
        spec = {"nodeName": candidates[0], "hostNetwork": owner == "DaemonSet"}
        server.write(path, {"metadata": own | {"uid": f"{path} on {candidates[0]}"}, "spec": spec})


def _run_pods(world, server, nodes):
    for pod in server.items("/api/v1/pods"):
        node = pod["spec"]["nodeName"]
        machine, created = world.machines[node], pod["metadata"].setdefault("creationTimestamp", _stamp(time.time()))
        running = {"running": {"startedAt": max(created, _stamp(machine.booted_at))}}
        pod["status"] = {
            "phase": "Running",
            "conditions": _condition(k8s.is_ready(nodes[node])),
            "containerStatuses": [{"name": "main", "restartCount": 0, "state": running}],
            "podIPs": [{"ip": f"10.244.{machine.ip.rpartition('.')[2]}.2"}],
        }


def _sign_tokens(server):
    if info := server.read(_CLUSTER_INFO):
        tokens = [path[-6:] for path in server.paths_in("/api/v1/secrets") if "/bootstrap-token-" in path]
        info["data"] = {"kubeconfig": info["data"]["kubeconfig"], **{f"jws-kubeconfig-{name}": "" for name in tokens}}


def fill_statuses(server):
    """Whatever is applied works."""
    for item in server.store.objects.values():
        kind = item.get("kind")
        if kind in ("Deployment", "StatefulSet"):
            counts = ("replicas", "readyReplicas", "updatedReplicas", "availableReplicas")
            item["status"] = {"observedGeneration": 1, **dict.fromkeys(counts, item["spec"]["replicas"])}
        elif kind in ("CustomResourceDefinition", "APIService"):
            item["status"] = {"conditions": _condition(True, "Available" if kind == "APIService" else "Established")}
        elif kind == "Service":
            item["status"] = {}
            item["spec"].setdefault("clusterIP", network.SERVICE_IP)
            for port in item["spec"].get("ports", ()) if item["spec"].get("type") == "NodePort" else ():
                port.setdefault("nodePort", 32443)
