"""What a master can tell of its cluster. Each operation asks only for what it needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import replace

from ..cluster import drain, etcd, kube, kubelet_access, network_health, snapshots, static_pods
from ..host import web
from ..shared import etcd_members, k8s, layout, networks, node_marks
from ..shared.errors import HostError
from ..shared.state import Detail, EtcdStatus, LiveCluster, LiveNode
from . import dns, etcd_upkeep, stored
from .addons import pruning, record


def read(ip: str, details: Container[Detail], fixed: Mapping[str, str], client: Callable[[], etcd.Etcd]) -> LiveCluster:
    web.check_health(kube.ready_url(ip))
    # A server that is ready still fails the requests that it had sent to a member of etcd that has just died.
    api = kube.Api(server=f"https://{layout.host_port(ip, layout.API_PORT)}", patience=20)
    nodes = {node["metadata"]["name"]: _node(node) for node in api.items(kube.NODES)}
    parts = record.parts(api)
    members = [] if etcd_members.kind(fixed) == etcd_members.EXTERNAL else client().members()
    inputs = {name: part["inputs"] for name, part in parts.items()}
    requests = kubelet_access.pending_requests(api)
    live = LiveCluster(
        nodes, members, inputs, dns.view(api), stored.edited(api, parts), pruning.view(api, parts), requests
    )
    if fixed.get("cni") == "calico":
        live = replace(live, proxy_mode=_proxy_mode(api))
    ready = [name for name in nodes if nodes[name].ready]
    if Detail.KUBELETS in details:
        live = replace(live, unreached_kubelets=kubelet_access.unreached(api, ready, patience=0))
    if Detail.VERSION_AND_NETWORK in details:
        troubles = _network_errors(api, fixed, ready)
        version = api.once("GET", "/version")
        emulated = version.get("emulationMinor")
        is_emulating = bool(emulated) and emulated != version["gitVersion"].split(".")[1]
        live = replace(live, version=version["gitVersion"], is_emulating=is_emulating, network_errors=troubles)
    if Detail.FRAGILE_PODS in details:
        live = replace(live, fragile_pods=drain.fragile_pods(api))
    if Detail.BUDGETS_AND_APIS in details:
        live = replace(live, budgets=drain.blocking_budgets(api), removed_apis=removed_apis(api.text("/metrics")))
    return live


def _proxy_mode(api: kube.Api) -> str:
    named = re.search(r'(?m)^mode: "?(\w+)', api.config_map("kube-proxy").get("config.conf", ""))
    return named[1] if named else "iptables"


def _network_errors(api: kube.Api, fixed: Mapping[str, str], nodes: list[str]) -> list[str]:
    network = networks.NETWORKS[fixed["cni"]]
    selectors = [network.agent, *([] if fixed.get("kube_proxy_mode") == "none" else [network_health.PROXY])]
    troubles = [
        f"on {name}, {trouble}"
        for selector in selectors
        for name, trouble in network_health.troubles(api, selector, nodes).items()
    ]
    return [*troubles, *filter(None, [network_health.controller_error(api, network)])]


def _node(node: k8s.Object) -> LiveNode:
    return LiveNode(
        ips=k8s.node_ips(node),
        ready=k8s.is_ready(node),
        marks=node_marks.essentials(node),
        version=k8s.kubelet_version(node),
        conditions=k8s.bad_conditions(node),
        trouble="" if k8s.is_ready(node) else k8s.why_not_ready(node),
        drained=drain.is_cordoned_by_slipway(node),
    )


def removed_apis(metrics: str) -> dict[str, str]:
    """Each API that this server was asked for since it started, with the release that drops it."""
    rows = re.findall(r"^apiserver_requested_deprecated_apis\{(.*)\} 1$", metrics, re.MULTILINE)
    labelled = [dict(re.findall(r'(\w+)="([^"]*)"', row)) for row in rows]
    return {
        f"{labels['resource']}.{labels['version']}.{labels['group']}".rstrip("."): labels["removed_release"]
        for labels in labelled
        if labels.get("removed_release")
    }


def of_external_etcd() -> EtcdStatus:
    try:
        troubles = etcd.Etcd(etcd.api_endpoints()).troubles()
    except HostError as error:
        return {"trouble": str(error)}
    if all(troubles.values()):
        return {"trouble": "; ".join(troubles.values()), "endpoints": troubles}
    failing = {url: trouble for url, trouble in troubles.items() if trouble}
    return {"version": "", "leads": False, "has_leader": True, "alarms": [], "endpoints": failing}


def of_etcd(ip: str | None) -> EtcdStatus:
    """The status of the member at `ip`, or else of one of the API server's. It needs no API, and in part no quorum."""
    try:
        client = etcd.Etcd([ip] if ip else etcd.api_endpoints())
        status = client.call("maintenance/status", {}, timeout=3)
        alarms = sorted({word for text in status.get("errors", ()) for word in re.findall(r"alarm:\s*(\w+)", text)})
        return {
            "version": status["version"],
            "size": int(status.get("dbSize", 0)),
            "size_in_use": int(status.get("dbSizeInUse", 0)),
            "quota": etcd_upkeep.quota() if ip else 0,
            "leads": status.get("leader") == status["header"]["member_id"],
            "has_leader": "leader" in status,
            "alarms": alarms,
            "members": client.members(),
            "last_backup": 0 if "CORRUPT" in alarms else snapshots.last_backup_time(client),
        }
    except HostError as error:
        return {"trouble": str(error)}


def unhealthy_pods(ip: str) -> dict[str, str]:
    errors = {}
    for pod in (layout.CONTROLLER_MANAGER, layout.SCHEDULER):
        try:
            static_pods.check(pod, ip)
        except HostError as error:
            errors[pod] = str(error)
    return errors
