"""The service that keeps a host's inner ports to the cluster and to slipway_firewall_sources."""

import json
from collections.abc import Mapping, Sequence

from ...module_utils.shared import jobs, k8s, layout
from ...module_utils.shared.state import HostState
from ..base import rbac
from ..base.files import File, Service, retired, to_json, unit_file
from . import agents, ports
from .context import NodeContext

# By the address of each master and host of etcd, all that its packets may come from.
Peers = Mapping[str, Sequence[str]]
_FOLDER = f"{layout.LIBRARY_DIR}/slipway-firewall"


def objects() -> list[k8s.Object]:
    return rbac.nodes_may_watch_nodes("slipway:firewall")


def peers_file(peers: Peers) -> File:
    return File(layout.FIREWALL_PEERS, to_json(peers), needs="reload")


def recorded_peers(state: HostState) -> Peers:
    file = state.files.get(layout.FIREWALL_PEERS)
    try:
        return dict(json.loads(file["content"] or "")) if file else {}
    except (ValueError, TypeError):
        # It was edited, and is written anew.
        return {}


def job(context: NodeContext) -> jobs.FirewallJob:
    node = context.node
    pod_cidrs = list(map(str, context.settings.pod_cidr))
    # In a firewall that is on, Slipway opens the way to the pods. With no kube-proxy, conntrack does not see Services.
    guards_pods = node.is_node and context.state.firewall and context.settings.kube_proxy_mode != "none"
    return {
        "node": node.name if node.is_node else "",
        "ips": node.ips,
        "ports": ports.inner(context),
        "forwarded": pod_cidrs if guards_pods else [],
        "sources": [*pod_cidrs, *map(str, context.settings.firewall_sources)],
    }


def service(context: NodeContext) -> Service | None:
    if context.settings.firewall == "leave":
        own_files = (layout.FIREWALL_CONFIG, layout.FIREWALL_PEERS, f"{_FOLDER}/")
        return retired(layout.FIREWALL_UNIT, context.state.owned, *own_files)
    agent = agents.program("firewall", _FOLDER)
    load = agents.command(context.state.python, agent, "load")
    unit = unit_file(
        layout.FIREWALL_UNIT,
        "Keeps the cluster's inner ports to its own hosts",
        {
            "ExecStartPre": load,
            "ExecStart": agents.command(context.state.python, agent, "follow"),
            "ExecReload": load,
            # A table that nothing keeps would shut out the nodes that join later.
            "ExecStopPost": f"-nft delete table {layout.FIREWALL_TABLE}",
        },
        # As it starts, that one flushes every table.
        After="nftables.service",
        Before=f"{layout.KUBELET_UNIT} {layout.ETCD_UNIT}",
    )
    files = [unit, agent, File(layout.FIREWALL_CONFIG, to_json(job(context)), needs="restart")]
    if context.node.master or context.node.has_member:
        files.append(peers_file(context.cluster.peers))
    return Service(layout.FIREWALL_UNIT, tuple(files))
