"""What a master can tell of its cluster. Each operation asks only for what it needs."""

from __future__ import annotations

import re
from typing import Any

from . import dns, drain, etcd, kube, layout, network_health, node_marks, snapshots, static_pods, stored, web
from .networks import NETWORKS
from .process import HostError


def read(ip: str, operation: str, fixed: dict[str, str]) -> dict[str, Any]:
    web.check_health(kube.ready_url(ip))
    api = kube.Api(server=f"https://{layout.host_port(ip, layout.API_PORT)}", patience=0)
    nodes = {node["metadata"]["name"]: _node(node) for node in api.items(kube.NODES)}
    found: dict[str, Any] = {
        "nodes": nodes,
        "members": etcd.Etcd([ip]).members(),
        "stored": stored.held_inputs(api),
        "dns": dns.view(api),
    }
    if operation in ("upgrade", "status"):
        found["version"] = api.once("GET", "/version")["gitVersion"]
        found["network_troubles"] = _network_troubles(api, fixed, [name for name in nodes if nodes[name]["ready"]])
    if operation == "upgrade":
        found.update(budgets=drain.blocking_budgets(api), doomed_apis=doomed_apis(api.text("/metrics")))
    return found


def _network_troubles(api: kube.Api, fixed: dict[str, str], nodes: list[str]) -> list[str]:
    network = NETWORKS[fixed["cni"]]
    selectors = [network.agent, *([] if fixed.get("kube_proxy_mode") == "none" else [network_health.PROXY])]
    found = [
        f"on {name}, {trouble}"
        for selector in selectors
        for name, trouble in network_health.troubles(api, selector, nodes).items()
    ]
    return [*found, *filter(None, [network_health.controller_trouble(api, network)])]


def _node(node: kube.Object) -> dict[str, Any]:
    return {
        "ips": [each["address"] for each in node["status"].get("addresses", []) if each["type"] == "InternalIP"],
        "ready": kube.is_ready(node),
        "marks": node_marks.essentials(node),
        "version": node["status"].get("nodeInfo", {}).get("kubeletVersion", ""),
        "drained": drain.is_ours(node),
    }


def doomed_apis(metrics: str) -> dict[str, str]:
    """Each API that this server was asked for since it started, with the release that drops it."""
    rows = re.findall(r"^apiserver_requested_deprecated_apis\{(.*)\} 1$", metrics, re.MULTILINE)
    labelled = [dict(re.findall(r'(\w+)="([^"]*)"', row)) for row in rows]
    return {
        f"{each['resource']}.{each['version']}.{each['group']}".rstrip("."): each["removed_release"]
        for each in labelled
        if each.get("removed_release")
    }


def of_etcd(ip: str) -> dict[str, Any]:
    """This master's own member. It answers without the API server, and in part without quorum."""
    try:
        client = etcd.Etcd([ip])
        status = client.call("maintenance/status", {}, timeout=3)
        return {
            "version": status["version"],
            "size": int(status.get("dbSize", 0)),
            "leads": status.get("leader") == status["header"]["member_id"],
            "has_leader": "leader" in status,
            "alarms": sorted({word for text in status.get("errors", ()) for word in re.findall(r"alarm:(\w+)", text)}),
            "members": client.members(),
            "last_backup": snapshots.noted_in(client),
        }
    except HostError as error:
        return {"trouble": str(error)}


def ailments(ip: str) -> dict[str, str]:
    found = {}
    for pod in ("kube-controller-manager", "kube-scheduler"):
        try:
            static_pods.check(pod, ip)
        except HostError as error:
            found[pod] = str(error)
    return found
