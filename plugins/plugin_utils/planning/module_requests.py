"""What the host's modules are asked to do for a node, with the keys that only then are made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from ...module_utils.shared import calls, etcd_members, layout
from ...module_utils.shared.state import HostState, LiveCluster
from ..base.files import File
from ..formats import patches, x509
from ..node import etcd_service
from ..node.context import Cluster, NodeContext
from ..pki import certificates, encryption, rotation_record
from ..settings import etcd_place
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
    join: patches.Document


def issue(context: NodeContext, plan: HostPlan, shared: Mapping[str, str], now: datetime) -> Issued:
    """`shared` has the CAs with their keys, and is empty where nothing is signed."""
    work = plan.work
    if work.rotation_stage and shared:
        shared = rotation_record.files_of(shared, work.rotation_stage)
    offered = {**shared, **etcd_place.given_files(context.settings)}
    if work.key_writes is not None:
        offered[layout.ENCRYPTION] = encryption.ordered(
            shared.get(layout.ENCRYPTION) or encryption.new(), writes=work.key_writes
        )
    contents = {name: content for name, content in offered.items() if name in work.authority_files}
    if work.leaves:
        contents |= certificates.issue(work.leaves, shared, context.settings, now)
    units = {f"{layout.KUBERNETES_DIR}/{name}": leaf.unit for leaf in work.leaves for name in leaf.files}
    leaf = certificates.kubelet_leaf(context.documents.cluster, context.node.name)
    is_due = work.kubelet or (context.node.master and not context.state.joined and "kubelet" in work.inputs)
    return Issued(
        [replace(file, needs=units.get(file.path)) for file in certificates.as_files(contents)],
        certificates.kubelet_start(leaf, shared, context.settings, now) if is_due else {},
    )


def configure(context: NodeContext, plan: HostPlan) -> Configuration:
    return Configuration(plan.work.files, context.documents.join)


def reconfigure(context: NodeContext, plan: HostPlan, config: Configuration, issued: Issued) -> calls.Reconfigure:
    return {
        "kubelet": issued.kubelet,
        "upgrading": context.upgrades_to,
        "restart_later": plan.restart_later,
        "drops_checkpoints": plan.drops_checkpoints,
        "files": [file.spec for file in (*config.files, *issued.files)],
        "obsolete": plan.work.obsolete,
        "inputs": plan.work.inputs,
        "ip": context.node.ip,
        "units": plan.work.units,
        "known_cas": context.cluster.known_cas,
        "timeout": context.settings.timeout,
    }


def record(context: NodeContext, *, founder: bool = False) -> calls.NodeRecord:
    """What a host notes when it begins to join."""
    node = context.node
    fixed = fixed_settings.of(context.settings, context.cluster.artifacts)
    return {"name": node.name, "ips": node.ips, "master": node.master, "founder": founder, "fixed": fixed}


def join(
    context: NodeContext, plan: HostPlan, config: Configuration, issued: Issued, ca: str, token: str = ""
) -> calls.Join:
    cluster = context.cluster
    pins = list(map(x509.pin, x509.load_certificates(ca)))
    # Those that a patch has set stay.
    usual = f"{context.lasting_settings.timeout}s"
    waits = {
        name: f"{context.settings.timeout}s" for name, wait in config.join.get("timeouts", {}).items() if wait == usual
    }
    # kubeadm makes a joining master's etcd from the stored configuration.
    has_own_etcd = context.documents.cluster["etcd"] != context.shared_documents.cluster["etcd"]
    is_stale = (cluster.stale_for_masters or has_own_etcd) if context.node.master else cluster.stale_for_workers
    return {
        **reconfigure(context, plan, config, issued),
        "node": record(context, founder=plan.verb == "init"),
        "join": patches.merge(
            config.join, {"discovery": {"bootstrapToken": {"caCertHashes": pins}}, "timeouts": waits}
        ),
        "token": token,
        "ignored_checks": support.ignored_checks(context),
        "etcd": cluster.etcd.addresses,
        "masters": cluster.etcd.masters_apart,
        "blank_masters": plan.blank_masters,
        "probes": plan.probes,
        "endpoint": context.endpoint,
        "stored_config_is_stale": is_stale,
        "was_joined": context.state.joined,
        "is_promoted": context.state.is_promoted,
    }


def member_record(context: NodeContext) -> calls.NodeRecord:
    fixed = {"cluster_name": context.settings.cluster_name, "etcd": etcd_members.SERVICE}
    return {"name": context.node.name, "ips": context.node.ips, "master": False, "founder": False, "fixed": fixed}


def member(context: NodeContext, part: HostPlan, issued: Issued) -> calls.MemberService:
    is_changed = not part.work.units and any(
        not change.subject.startswith(layout.PKI_DIR) for change in part.changes["member"]
    )
    return {
        "step": part.member_step,
        "record": member_record(context),
        "files": [file.spec for file in issued.files],
        "service": etcd_service.wanted(context).step(0)["service"] if is_changed else None,
        "restarts": bool(part.work.units),
        "etcd": context.cluster.etcd.addresses,
        "absent": part.blank_masters,
        "timeout": context.settings.timeout,
    }


def own_pods(leader: NodeContext) -> calls.OwnPods:
    return {
        "cni": leader.cluster.artifacts.cni,
        "has_dns": leader.settings.coredns,
        "has_proxy": leader.settings.kube_proxy_mode != "none",
        "timeout": leader.settings.timeout,
    }


def rewrite(configuration: str, settings: Settings) -> calls.Rewrite:
    """`configuration` is the EncryptionConfiguration that all API servers have."""
    stored_as = "" if settings.etcd_endpoints else encryption.start_of_secrets(configuration)
    return {"resources": encryption.resources(configuration), "stored_as": stored_as, "timeout": settings.timeout}


def ready(
    leader: NodeContext, marks: Mapping[str, calls.Marks], new_nodes: Sequence[str], requesting: Sequence[str] = ()
) -> calls.Ready:
    return {
        **own_pods(leader),
        "marks": marks,
        "new_nodes": new_nodes,
        "requesting": requesting,
        "late_nodes": leader.cluster.late_nodes,
        "pause_image": leader.image("pause"),
        "has_cloud_controller": bool(leader.settings.cloud_manifest),
        "corefile": leader.settings.corefile,
        "dns_image": cluster_wide.dns_image(leader),
    }


def nodes(cluster: Cluster, names: Sequence[str], timeout: int) -> calls.Nodes:
    cni = cluster.artifacts.cni
    has_network = cni != "none" or cluster.has_own_network
    return {"names": names, "version": cluster.new_version, "cni": cni, "has_network": has_network, "timeout": timeout}


def drain(
    states: Mapping[str, HostState | None], live: LiveCluster | None, settings: Settings, later: Sequence[str] = ()
) -> calls.Drain:
    """`states` are by node name, with None for a host that did not answer."""
    ready = {name for name, node in live.nodes.items() if node.ready} if live else set()
    running = [name for name, state in states.items() if state and state.unit(layout.KUBELET_UNIT).active]
    return {
        "names": list(states),
        "later": later,
        "alive": [name for name in running if name in ready],
        "drain_timeout": settings.drain_timeout,
        "force": settings.force_drain,
        "timeout": settings.timeout,
    }
