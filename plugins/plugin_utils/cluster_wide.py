"""What is done once for the whole cluster: its stored configuration, the nodes' marks, and DNS."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils import dns, layout, node_marks, stored
from . import kubeadm, routed
from .changes import Change
from .files import fingerprint
from .identity import Node
from .settings import Settings
from .state import LiveCluster
from .target import Target

Marks = dict[str, Any]


def network_objects(plugin: str, upstream: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return routed.objects() if plugin == "routed" else list(upstream)


def stored_inputs(leader: Target) -> dict[str, str]:
    made, supply = leader.shared_documents, leader.cluster.supply
    inputs = {
        "kubeadm-config": fingerprint(made.cluster),
        "kubelet-config": fingerprint(made.kubelet, supply.version),
        "kube-proxy": fingerprint(
            made.proxy, supply.version, *map(made.cluster.get, ("imageRepository", "featureGates"))
        ),
        stored.NETWORK: f"{supply.network_version} {fingerprint(network_objects(supply.cni, supply.network))}".strip(),
        **dict(supply.addons),
    }
    if leader.settings.kube_proxy_mode == "none":
        del inputs["kube-proxy"]
    return inputs


def stored_differences(leader: Target, live: LiveCluster | None) -> list[Change]:
    held = live.stored if live else {}
    return [Change("store", name) for name, inputs in stored_inputs(leader).items() if held.get(name) != inputs]


def other_network_version(leader: Target, live: LiveCluster | None) -> str | None:
    """The version that runs, if this release or bundle brings another. Only an upgrade replaces it."""
    held = live.stored.get(stored.NETWORK, "").rpartition(" ")[0] if live else ""
    versions = {held, leader.cluster.supply.network_version}
    return held if len(versions) == 2 and not versions & {"", "local"} else None


def dns_image(leader: Target) -> str | None:
    return leader.image("coredns") if leader.cluster.operation == "upgrade" and not leader.cluster.is_partial else None


def marks(node: Node, settings: Settings) -> Marks:
    role = {layout.CONTROL_PLANE_ROLE: ""} if node.master else {}
    return {"labels": {**settings.node_labels, **role}, "taints": kubeadm.taints(node, settings)}


def closing_differences(
    wanted: Mapping[str, Marks], new: Iterable[str], leader: Target, live: LiveCluster | None
) -> list[Change]:
    """`wanted` has the marks of this run's nodes, and `new` the names of those that register in it."""
    settings, has_network = leader.settings, leader.cluster.supply.cni != "none"
    nodes = {name: node.marks for name, node in live.nodes.items()} if live else {}
    nodes |= {name: {"metadata": {}, "spec": {}} for name in new}
    found, after = [], dict(nodes)
    for name, each in wanted.items():
        if name in nodes and (patch := node_marks.patch_for(nodes[name], each["labels"], each["taints"])):
            found.append(Change("mark", name))
            after[name] = patch
    if live is None or not live.dns["installed"]:
        return [*found, Change("install", "CoreDNS")] if live or new else found
    if dns_image(leader) not in (None, live.dns.get("image")):
        found.append(Change("upgrade", "CoreDNS"))
    elif settings.corefile and live.dns["corefile"] != settings.corefile:
        found.append(Change("configure", "CoreDNS", live.dns["corefile"] or "", settings.corefile))
    elif has_network and dns.is_crowded(live.dns["nodes"], sum(map(dns.can_host, after.values()))):
        found.append(Change("spread", "CoreDNS"))
    return found
