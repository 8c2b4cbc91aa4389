"""CoreDNS: installed once the nodes are there, so that its pods land on different ones."""

from __future__ import annotations

import secrets
import socket
import struct
import time
from functools import partial

from ..cluster import kube
from ..host.ledger import Host
from ..host.process import wait_for
from ..shared import calls, k8s, layout
from ..shared.errors import HostError, NotYet
from ..shared.k8s import can_host_dns, is_dns_crowded
from ..shared.state import DnsState
from . import components

_DEPLOYMENT = f"{kube.SYSTEM_APPS}/deployments/coredns"
_PROBED = "slipway.kubernetes/probed"


def view(api: kube.Api) -> DnsState:
    deployment = api.get(_DEPLOYMENT)
    pods = api.system_pods("kube-dns")
    pod = deployment["spec"]["template"]["spec"] if deployment else {}
    return {
        "image": pod["containers"][0]["image"] if pod else None,
        "installed": deployment is not None and api.get(f"{kube.SYSTEM}/services/kube-dns") is not None,
        "corefile": api.config_map("coredns").get("Corefile"),
        "nodes": [pod["spec"].get("nodeName") for pod in pods],
        "ready": sum(map(k8s.is_ready, pods)),
        "is_scaled_to_zero": deployment is not None and not deployment["spec"]["replicas"],
        "is_unconstrained": bool(pod) and "topologySpreadConstraints" not in pod,
    }


def converge(host: Host, api: kube.Api, request: calls.Ready, *, has_pods: bool) -> str:
    """Return how far DNS was seen to work: "waits" or "ready"."""
    corefile = request["corefile"]
    timeout = request["timeout"]
    before = view(api)
    earlier_actions = len(host.actions)
    if before["is_scaled_to_zero"]:
        api.merge(_DEPLOYMENT, {"spec": {"replicas": layout.DNS_REPLICAS}})
        host.did("scale up", "CoreDNS")
    if not before["installed"] or request["dns_image"] not in (None, before["image"]):
        _install(api, corefile, timeout)
        host.did("upgrade" if before["installed"] else "install", "CoreDNS")
    elif corefile and before["corefile"] != corefile:
        _change_corefile(api, corefile, before["corefile"], timeout, has_pods)
        host.did("configure", "CoreDNS")
    if not has_pods:
        return "waits"
    wait_for("CoreDNS", lambda: _check_pods(api, all_of_them=len(host.actions) > earlier_actions), timeout)
    if not before["is_unconstrained"] and _spread(api, timeout) and before["installed"]:
        host.did("spread", "CoreDNS")
    return "ready"


def _install(api: kube.Api, corefile: str | None, timeout: float) -> None:
    """Over an older CoreDNS, kubeadm keeps the number of replicas, and migrates the Corefile."""
    components.api_phase("addon", "coredns", timeout=timeout, config=layout.KUBEADM_CONFIG)
    if not corefile or api.config_map("coredns").get("Corefile") == corefile:
        return
    api.put_config_map("coredns", {"Corefile": corefile})
    # The pods may have mounted kubeadm's Corefile. Deleting is quicker, while none of them serves.
    pods = api.system_pods("kube-dns")
    if any(map(k8s.is_ready, pods)):
        _start_rollout(api)
    else:
        for pod in pods:
            api.delete(f"{kube.SYSTEM}/pods/{pod['metadata']['name']}", now=True)


def _start_rollout(api: kube.Api) -> None:
    stamp = {"annotations": {k8s.REVISION: secrets.token_hex(6)}}
    api.merge(_DEPLOYMENT, {"spec": {"template": {"metadata": stamp}}})


def _change_corefile(api: kube.Api, new: str, old: str | None, timeout: float, has_pods: bool) -> None:
    """The rollout keeps an old pod until a new one is ready, so a bad Corefile can be taken back in time."""

    def roll_out(corefile: str) -> None:
        api.put_config_map("coredns", {"Corefile": corefile})
        _start_rollout(api)

    def check() -> None:
        for pod in api.system_pods("kube-dns"):
            if pod["metadata"]["name"] not in old_pods and (log := kube.crash_log(pod)):
                raise HostError(f"CoreDNS keeps exiting. It said:\n{log}")
        _check_pods(api, all_of_them=True)

    old_pods = [pod["metadata"]["name"] for pod in api.system_pods("kube-dns")]
    roll_out(new)
    try:
        if has_pods:
            wait_for("CoreDNS", check, timeout)
    except HostError as error:
        if old is None:
            raise HostError(f"{error}\nThe new Corefile stays, for there was none before.") from None
        roll_out(old)
        raise HostError(f"{error}\nThe old Corefile is back.") from None


def _spread(api: kube.Api, timeout: float) -> bool:
    """Pods that share a node are lost together. Their spread constraint sends a replacement elsewhere."""
    moved = False
    for _ in range(3):
        pods = api.system_pods("kube-dns")
        nodes = [pod["spec"].get("nodeName") for pod in pods]
        if not is_dns_crowded(nodes, 2) or not is_dns_crowded(nodes, sum(map(can_host_dns, api.items(kube.NODES)))):
            break
        wait_for("CoreDNS", lambda: _check_pods(api, all_of_them=True), timeout)
        api.delete(kube.pod_path(pods[0]))
        wait_for("a CoreDNS pod to move", partial(_check_gone, api, pods[0]), timeout)
        wait_for("CoreDNS", lambda: _check_pods(api, all_of_them=True), timeout)
        moved = True
    return moved


def _check_gone(api: kube.Api, pod: k8s.Object) -> None:
    found = api.get(kube.pod_path(pod))
    if found and found["metadata"]["uid"] == pod["metadata"]["uid"]:
        raise NotYet("the old one is still stopping")


def _check_pods(api: kube.Api, *, all_of_them: bool) -> None:
    """A pod on a node that is down must not hold the run up."""
    deployment = api.get(_DEPLOYMENT) or {}
    status = deployment.get("status", {})
    wanted = deployment["spec"]["replicas"]
    pods = api.system_pods("kube-dns")
    waiting = [pod for pod in pods if not k8s.is_ready(pod)]
    if len(waiting) < len(pods) and not all_of_them:
        return
    for pod in waiting if all_of_them else ():
        _hasten_probe(api, pod)
    for pod in waiting:
        node = pod["spec"].get("nodeName")
        if len(waiting) == len(pods) or not node or k8s.is_ready(api.get(f"{kube.NODES}/{node}") or {}):
            raise NotYet(f"{pod['metadata']['name']}: {k8s.why_not_ready(pod)}")
    current = status.get("observedGeneration") == deployment["metadata"]["generation"]
    if not current or len(pods) != wanted or status.get("updatedReplicas", 0) < wanted:
        raise NotYet(f"{len(pods)} of {wanted} pods exist")


def _hasten_probe(api: kube.Api, pod: k8s.Object) -> None:
    """A pod that fails its first readiness probe gets the next in 10 s, or as soon as its annotations change."""
    second = str(int(time.time()))
    if pod["status"].get("phase") == "Running" and pod["metadata"].get("annotations", {}).get(_PROBED) != second:
        api.merge(kube.pod_path(pod), {"metadata": {"annotations": {_PROBED: second}}})


def ask(server: str, name: str) -> None:
    """One real query through the Service's address verifies kube-proxy, the pod network and CoreDNS together."""
    ipv6 = ":" in server
    labels = b"".join(bytes([len(part)]) + part.encode() for part in name.split("."))
    header = secrets.token_bytes(2) + struct.pack("!5H", 0x0100, 1, 0, 0, 0)
    query = header + labels + struct.pack("!B2H", 0, 28 if ipv6 else 1, 1)
    try:
        with socket.socket(socket.AF_INET6 if ipv6 else socket.AF_INET, socket.SOCK_DGRAM) as sock:
            sock.settimeout(1)
            sock.connect((server, 53))
            sock.send(query)
            reply = sock.recv(512)
    except OSError as error:
        raise NotYet(f"{server} does not answer ({error})") from None
    if reply[6:8] == b"\0\0":
        raise NotYet(f"{server} has no address for {name}")
