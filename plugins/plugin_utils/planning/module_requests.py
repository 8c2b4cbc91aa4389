"""What the host's modules are asked to do for a node, with the keys that only then are made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from ...module_utils.shared import calls, layout
from ...module_utils.shared.calls import Marks
from ..base.files import File
from ..formats import patches, x509
from ..formats.patches import Document
from ..node.context import Cluster, NodeContext
from ..pki import certificates
from ..settings.table import Settings
from . import cluster_wide, fixed_settings
from .checks import support
from .host_plan import HostPlan


class Issued(NamedTuple):
    """What `pki` makes for a node."""

    files: list[File]
    kubelet: dict[str, str]


class Configuration(NamedTuple):
    """What `kubeadm_config` makes for a node."""

    files: list[File]
    join: Document


def token_lifetime(timeout: int) -> int:
    return max(900, 3 * timeout)


def issue(context: NodeContext, plan: HostPlan, shared: Mapping[str, str], now: datetime) -> Issued:
    """`shared` has the CAs with their keys, and is empty where nothing is signed."""
    work, settings = plan.work, context.settings
    contents = {name: content for name, content in shared.items() if name in work.authority_files}
    if work.leaves:
        contents |= certificates.issue(work.leaves, shared, settings, now)
    units = {f"{layout.KUBERNETES_DIR}/{name}": leaf.unit for leaf in work.leaves for name in leaf.files}
    leaf = certificates.kubelet_leaf(context.documents.cluster, context.node.name)
    is_due = work.kubelet or (context.node.master and not context.state.joined)
    return Issued(
        [replace(file, needs=units.get(file.path)) for file in certificates.as_files(contents)],
        certificates.kubelet_start(leaf, shared, settings, now) if is_due else {},
    )


def configure(context: NodeContext, plan: HostPlan) -> Configuration:
    return Configuration(plan.work.files, context.documents.join)


def reconfigure(context: NodeContext, plan: HostPlan, config: Configuration, issued: Issued) -> calls.Reconfigure:
    return {
        "kubelet": issued.kubelet,
        "upgrading": context.cluster.new_version,
        "restart_later": plan.restart_later,
        "files": [file.spec for file in (*config.files, *issued.files)],
        "obsolete": plan.work.obsolete,
        "inputs": plan.work.inputs,
        "ip": context.node.ip,
        "timeout": context.settings.timeout,
    }


def record(context: NodeContext, *, founder: bool = False) -> calls.NodeRecord:
    """What a host notes when it begins to join."""
    node, fixed = context.node, fixed_settings.of(context.settings, context.cluster.artifacts)
    return {"name": node.name, "ips": node.ips, "master": node.master, "founder": founder, "fixed": fixed}


def join(
    context: NodeContext, plan: HostPlan, config: Configuration, issued: Issued, ca: str, token: str = ""
) -> calls.Join:
    cluster, pins = context.cluster, list(map(x509.pin, x509.load_certificates(ca)))
    # kubeadm makes a joining master's etcd from the stored configuration.
    has_own_etcd = context.documents.cluster["etcd"] != context.shared_documents.cluster["etcd"]
    is_stale = (cluster.stale_for_masters or has_own_etcd) if context.node.master else cluster.stale_for_workers
    return {
        **reconfigure(context, plan, config, issued),
        "node": record(context, founder=plan.verb == "found"),
        "join": patches.merge(config.join, {"discovery": {"bootstrapToken": {"caCertHashes": pins}}}),
        "token": token,
        "token_lifetime": token_lifetime(context.settings.timeout),
        "ignored_checks": support.ignored_checks(context),
        "etcd": cluster.etcd.addresses,
        "blank_masters": plan.blank_masters,
        "probes": plan.probes,
        "endpoint": context.endpoint,
        "stored_config_is_stale": is_stale,
        "was_joined": context.state.joined,
    }


def ready(leader: NodeContext, marks: Mapping[str, Marks], new_nodes: Sequence[str]) -> calls.Ready:
    settings = leader.settings
    return {
        "marks": marks,
        "cni": leader.cluster.artifacts.cni,
        "has_proxy": settings.kube_proxy_mode != "none",
        "new_nodes": new_nodes,
        "pause_image": leader.image("pause"),
        "has_cloud_controller": bool(settings.cloud_manifest),
        "corefile": settings.corefile,
        "dns_image": cluster_wide.dns_image(leader),
        "timeout": settings.timeout,
    }


def nodes(cluster: Cluster, names: Sequence[str], timeout: int) -> calls.Nodes:
    return {"names": names, "version": cluster.new_version, "cni": cluster.artifacts.cni, "timeout": timeout}


def drain(names: Sequence[str], settings: Settings) -> calls.Drain:
    return {
        "names": names,
        "drain_timeout": settings.drain_timeout,
        "force": settings.force_drain,
        "timeout": settings.timeout,
    }
