"""What the host's modules are asked to do for a node, with the keys that only then are made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from ..module_utils import layout
from . import cluster_wide, fixed_settings, node_config, patches, pki, support, x509
from .files import File
from .host_plan import HostPlan
from .target import Cluster, Target


def token_lifetime(timeout: int) -> int:
    return max(900, 3 * timeout)


def node_files(target: Target, work: node_config.Work, shared: Mapping[str, str], now: datetime) -> list[File]:
    """The files to write. `shared` has the CAs with their keys, and is empty where nothing is signed."""
    contents = {name: content for name, content in shared.items() if name in work.authority_files}
    if work.leaves:
        contents |= pki.issue(work.leaves, shared, target.settings, now)
    units = {f"{layout.KUBERNETES_DIR}/{name}": leaf.unit for leaf in work.leaves for name in leaf.files}
    return [*work.files, *(replace(file, needs=units.get(file.path)) for file in pki.as_files(contents))]


def reconfigure(target: Target, plan: HostPlan, shared: Mapping[str, str], now: datetime) -> dict[str, Any]:
    leaf = pki.kubelet_leaf(target.documents.cluster, target.node.name)
    is_due = plan.work.kubelet or (target.node.master and not target.state.joined)
    return {
        "kubelet": pki.kubelet_start(leaf, shared, target.settings, now) if is_due else None,
        "upgrading": target.cluster.new_version,
        "restart_later": plan.restart_later,
        "files": [asdict(file) for file in node_files(target, plan.work, shared, now)],
        "obsolete": plan.work.obsolete,
        "inputs": plan.work.inputs,
        "ip": target.node.ip,
        "timeout": target.settings.timeout,
    }


def record(target: Target, *, founder: bool = False) -> dict[str, Any]:
    """What a host notes when it begins to join."""
    node, fixed = target.node, fixed_settings.of(target.settings, target.cluster.supply)
    return {"name": node.name, "ips": node.ips, "master": node.master, "founder": founder, "fixed": fixed}


def join(target: Target, plan: HostPlan, shared: Mapping[str, str], ca: str, now: datetime) -> dict[str, Any]:
    node, settings, cluster = target.node, target.settings, target.cluster
    pins = [x509.pin(each) for each in x509.load_certificates(ca)]
    request = {
        **reconfigure(target, plan, shared, now),
        "node": record(target, founder=plan.verb == "found"),
        "join": patches.merge(target.documents.join, {"discovery": {"bootstrapToken": {"caCertHashes": pins}}}),
        "ignored_checks": support.ignored_checks(target),
        "masters": cluster.backends,
        "blank_masters": plan.blank_masters,
        "probes": plan.probes,
        "token_lifetime": token_lifetime(settings.timeout),
        "endpoint": target.endpoint,
        "stored_config_is_stale": cluster.stale_for_masters if node.master else cluster.stale_for_workers,
    }
    if node.master:
        # kubeadm makes a joining master's etcd from the stored configuration.
        request["stored_config_is_stale"] |= target.documents.cluster["etcd"] != target.shared_documents.cluster["etcd"]
    return request


def closing(leader: Target, marks: Mapping[str, Any], newcomers: Sequence[str]) -> dict[str, Any]:
    settings = leader.settings
    return {
        "marks": marks,
        "has_network": leader.cluster.supply.cni != "none",
        "cni": leader.cluster.supply.cni,
        "has_proxy": settings.kube_proxy_mode != "none",
        "newcomers": newcomers,
        "pause_image": leader.image("pause"),
        "has_cloud_controller": bool(settings.cloud_manifest),
        "corefile": settings.corefile,
        "dns_image": cluster_wide.dns_image(leader),
        "timeout": settings.timeout,
    }


def kubelets(cluster: Cluster, names: Sequence[str], timeout: int) -> dict[str, Any]:
    return {
        "names": names,
        "version": cluster.new_version,
        "has_network": cluster.supply.cni != "none",
        "cni": cluster.supply.cni,
        "timeout": timeout,
    }
