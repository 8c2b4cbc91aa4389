"""What is done once for the whole cluster: its stored configuration, the nodes' marks, and DNS."""

from collections.abc import Iterable, Mapping

from ...module_utils.shared import calls, k8s, layout, networks, node_marks
from ...module_utils.shared.operations.addons import ABSENT
from ...module_utils.shared.state import LiveCluster
from ..addons import built_in
from ..base.changes import Change
from ..base.files import fingerprint
from ..base.problems import some
from ..kubeadm import configuration
from ..model.identity import Node
from ..model.scope import Scope
from ..node import firewall, routed
from ..node.context import NodeContext
from ..settings.table import Settings


def network_objects(plugin: str, upstream: Iterable[k8s.Object]) -> list[k8s.Object]:
    return routed.objects() if plugin == "routed" else list(upstream)


def stored_inputs(leader: NodeContext) -> dict[str, str]:
    documents = leader.shared_documents
    artifacts = leader.cluster.artifacts
    network = fingerprint(network_objects(artifacts.cni, artifacts.network))
    inputs = {
        "kubeadm-config": fingerprint(documents.cluster),
        "kubelet-config": fingerprint(documents.kubelet, artifacts.version),
        "kube-proxy": fingerprint(
            documents.proxy,
            artifacts.version,
            *map(documents.cluster.get, ("imageRepository", "featureGates")),
            *filter(None, [leader.cluster.former_endpoint]),
        ),
        layout.FIREWALL_RECORD: fingerprint(firewall.objects()),
        layout.NETWORK_RECORD: f"{artifacts.network_version} {network}".strip(),
        **{part.name: part.inputs for part in artifacts.addons if part.inputs != ABSENT},
    }
    if leader.settings.kube_proxy_mode == "none":
        del inputs["kube-proxy"]
    if not leader.cluster.has_firewall:
        del inputs[layout.FIREWALL_RECORD]
    return inputs


def stored_differences(leader: NodeContext, live: LiveCluster | None) -> list[Change]:
    stored, edited = (live.stored, live.edited) if live else ({}, {})

    def reason(name: str) -> str:
        objects = ("/".join(path.split("/")[-2:]) for path in edited.get(name, ()))
        return f"to put back {some(objects)}" if name in edited else ""

    due = [name for name, inputs in stored_inputs(leader).items() if stored.get(name) != inputs or name in edited]
    return [Change("store", name, reason=reason(name)) for name in due]


def data_plane_notes(leader: NodeContext, live: LiveCluster | None) -> list[str]:
    """Calico writes its rules with whichever of the two kube-proxy uses."""
    if not (live and live.proxy_mode and leader.cluster.artifacts.cni == "calico"):
        return []
    wants_nftables = leader.documents.proxy.get("mode") == "nftables"
    if wants_nftables == (live.proxy_mode == "nftables") or leader.settings.kube_proxy_mode == "none":
        return []
    backend = "nftables" if wants_nftables else "iptables"
    return [f"Calico follows kube-proxy, and moves its data plane to {backend} too, which restarts its agent Felix."]


def other_network_version(leader: NodeContext, live: LiveCluster | None) -> str | None:
    running = live.stored.get(layout.NETWORK_RECORD, "") if live else ""
    return networks.other_version(running, f"{leader.cluster.artifacts.network_version} ")


def dns_image(leader: NodeContext) -> str | None:
    cluster = leader.cluster
    return leader.image("coredns") if Scope.OTHER_VERSIONS in cluster.scope and not cluster.is_partial else None


def marks(node: Node, settings: Settings) -> calls.Marks:
    role = {layout.CONTROL_PLANE_ROLE: ""} if node.master else {}
    return {
        "labels": {**settings.node_labels, **built_in.runtime_labels(settings), **role},
        "taints": configuration.taints(node, settings),
    }


def final_differences(
    wanted: Mapping[str, calls.Marks], new: Iterable[str], leader: NodeContext, live: LiveCluster | None
) -> list[Change]:
    """`wanted` has the marks of this run's nodes, and `new` the names of those that register in it."""
    settings = leader.settings
    has_network = leader.cluster.artifacts.cni != "none"
    nodes = {name: node.marks for name, node in live.nodes.items()} if live else {}
    nodes |= {name: {"metadata": {}, "spec": {}} for name in new}
    changes = []
    after = dict(nodes)
    for name, desired in wanted.items():
        if name in nodes and (patch := node_marks.patch_for(nodes[name], desired)):
            changes.append(Change("mark", name))
            after[name] = patch
    if not settings.coredns:
        return changes
    if live is None or not live.dns["installed"]:
        return [*changes, Change("install", "CoreDNS")] if live or new else changes
    if live.dns.get("is_scaled_to_zero"):
        changes.append(Change("scale up", "CoreDNS"))
    can_spread = has_network and not live.dns.get("is_unconstrained")
    if dns_image(leader) not in (None, live.dns.get("image")):
        changes.append(Change("upgrade", "CoreDNS"))
    elif settings.corefile and live.dns["corefile"] != settings.corefile:
        changes.append(Change("configure", "CoreDNS", live.dns["corefile"] or "", settings.corefile))
    elif can_spread and k8s.is_dns_crowded(live.dns["nodes"], sum(map(k8s.can_host_dns, after.values()))):
        changes.append(Change("spread", "CoreDNS"))
    return changes
