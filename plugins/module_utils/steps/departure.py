"""Taking nodes out of the cluster, through a master that stays, and cleaning their hosts."""

import os
from contextlib import suppress

from ..cluster import api_address, drain, etcd, kube
from ..host import disk, last_call, process, systemd
from ..host.ledger import Host, Ledger, read_ledger, wait_for_other_runs
from ..network import reach
from ..shared import calls, etcd_members, k8s, layout
from ..shared.errors import HostError
from . import teardown


def _api(ledger: Ledger, timeout: int) -> kube.Api:
    """An adopted master's kubeconfig may name the very master that has died."""
    own = f"https://{layout.host_port(ledger['node']['ips'][0], layout.API_PORT)}"
    return kube.Api(server=own if ledger.get("adopted") else None, patience=timeout)


def drain_nodes(host: Host, request: calls.Drain) -> calls.Drained:
    emptied = drain.drain(host, _api(host.ledger, request["timeout"]), request)
    return {"actions": host.actions, "emptied": emptied}


def read_standing(request: calls.Leave) -> dict[str, calls.Standing]:
    api = _api(read_ledger(), request["timeout"])
    peers = set[str]()
    # Someone else's etcd has no address here, and no member on these hosts.
    if request["etcd"]:
        client = etcd.Etcd(request["etcd"])
        process.wait_for("etcd's list of members", lambda: peers.update(client.peer_urls()), request["timeout"])

    def standing(name: str, ip: str) -> calls.Standing:
        node = api.get(f"{kube.NODES}/{name}")
        return {
            "is_member": etcd_members.peer_url(ip) in peers,
            "is_ready": bool(node and k8s.is_ready(node)),
            "is_cordoned": bool(node and node["spec"].get("unschedulable")),
            "pods": drain.pods_to_evict(api, name),
        }

    return {name: standing(name, ip) for name, ip in request["nodes"].items()}


def leave_etcd(host: Host, request: calls.Leave) -> None:
    for name, ip in request["nodes"].items():
        etcd.Etcd(request["etcd"]).remove_all([ip], request["timeout"])
        host.did("remove etcd member", name)


def delete_nodes(host: Host, request: calls.Leave) -> None:
    for name in request["nodes"]:
        _api(host.ledger, request["timeout"]).forget_node(name)
        host.did("delete node", name)


@last_call.remembered
def stop_api(request: calls.TearDown) -> calls.TornDown:
    """A master that leaves stops its API server while its etcd member still answers, so no request hangs."""
    manifests = [layout.manifest_path(pod) for pod in layout.STATIC_PODS if pod != "etcd"]
    actions = [*(f"remove {path}" for path in manifests if os.path.exists(path)), "stop kube-apiserver"]
    if not request["check"]:
        wait_for_other_runs(exclusive=True)
        api_address.hand_over()
        for path in filter(os.path.exists, manifests):
            disk.remove(path)
        if systemd.is_active(layout.KUBELET_UNIT):
            timeout = min(request["timeout"], 45)
            with suppress(HostError):
                process.wait_for("the API server to stop", lambda: reach.require_free([layout.API_PORT]), timeout)
    return {"actions": actions, "spared": [], "pods": [], "namespaces": []}


@last_call.remembered
def tear_down(request: calls.TearDown) -> calls.TornDown:
    if request["check"]:
        steps = teardown.steps(read_ledger(), deletes_backups=request["deletes_backups"])
        actions = [f"{verb} {subject}" for verb, subject, _ in steps]
        return {"actions": actions, "spared": [], "pods": [], "namespaces": []}
    return teardown.tear_down(Host(), deletes_backups=request["deletes_backups"])
