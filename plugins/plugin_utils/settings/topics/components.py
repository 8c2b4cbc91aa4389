"""The settings of what runs on the nodes: Kubernetes' components, the add-ons and the host itself."""

from dataclasses import dataclass
from typing import Any

from ....module_utils.shared import layout, runtimes
from ...formats import json_patch, kinds, patches, pod_patches, values
from ...formats import kubeadm_file as kubeadm_files
from .. import addon_entries, node_kinds
from .entry import setting


@dataclass(frozen=True)
class Addons:
    """Clouds and add-ons"""

    cloud_provider: str | None = setting(
        values.one_of("aws", "azure", "openstack", "vsphere", "external"),
        None,
        "The cloud whose controller runs the nodes.",
    )
    cloud_config: str | None = setting(
        values.CONFIGURATION,
        None,
        "The text of the cloud's configuration, for a Secret. Keep it in a vault.",
        secret=True,
    )
    cloud_manifest: addon_entries.Addon | None = setting(
        addon_entries.CLOUD_MANIFEST, None, "The manifest of the cloud's controller, given like an add-on.", secret=True
    )
    addons: tuple[addon_entries.Addon, ...] = setting(
        addon_entries.ADDONS,
        [],
        "The [add-ons](../configure/addons.md), in order: manifests, Helm charts, or the names of those that are built in.",
        secret=True,
    )


@dataclass(frozen=True)
class Kubeadm:
    """kubeadm's configuration"""

    kubeadm_file: str | None = setting(
        kubeadm_files.FILE, None, "Your own kubeadm file, or a Jinja2 template of one, as the base of the documents."
    )
    api_server_args: dict[str, str] = setting(kinds.FLAGS, {}, "Extra flags of the API server, by name.")
    kubelet_config: dict[str, Any] = setting(patches.FIELDS, {}, "Fields of the KubeletConfiguration.")
    node_kubelet_config: dict[str, Any] = setting(
        patches.FIELDS, {}, "The same for one host or group, applied afterwards.", per_host=True
    )
    reserved: dict[str, str] | str | None = setting(
        node_kinds.RESERVED,
        None,
        "What pods cannot have: `{cpu, memory, ephemeral-storage, pid}`, or `auto` [by the host's size](../configure/nodes.md).",
        per_host=True,
    )
    graceful_shutdown: bool | None = setting(
        values.BOOLEAN,
        None,
        "Give pods up to 60 s to stop when their host shuts down.",
        otherwise="true; on a live cluster, as it is",
    )
    expose_metrics: bool = setting(
        values.BOOLEAN,
        False,
        "Serve the metrics of etcd, the scheduler, the controller manager and kube-proxy beyond loopback.",
    )
    kube_proxy_config: dict[str, Any] = setting(patches.FIELDS, {}, "Fields of the KubeProxyConfiguration.")
    kubeadm_patches: tuple[tuple[str, dict[str, Any]], ...] = setting(
        patches.PATCHES,
        [],
        "Merge patches for kubeadm's documents: mappings or YAML text, each with a `kind`. Arguments and volumes merge"
        " by name, and SANs append.",
    )

    kubeadm_patches_json6902: tuple[tuple[str, list[json_patch.Operation]], ...] = setting(
        patches.JSON6902, [], "RFC 6902 patches, applied after those: entries of `{kind, patch}`."
    )
    node_kubeadm_patches: tuple[tuple[str, dict[str, Any]], ...] = setting(
        patches.PATCHES, [], "Merge patches for one host or group, applied after the cluster's patches.", per_host=True
    )
    node_kubeadm_patches_json6902: tuple[tuple[str, list[json_patch.Operation]], ...] = setting(
        patches.JSON6902, [], "RFC 6902 patches for one host or group, applied last.", per_host=True
    )
    static_pod_patches: tuple[pod_patches.PodPatch, ...] = setting(
        pod_patches.PATCHES, [], "kubeadm's patches for the control plane's pods: entries of `{target, type, patch}`."
    )
    node_static_pod_patches: tuple[pod_patches.PodPatch, ...] = setting(
        pod_patches.PATCHES, [], "The same for one master, applied afterwards.", per_host=True
    )

    master_files: dict[str, str] = setting(
        kinds.MASTER_FILES,
        {},
        "The text of files that your flags name, by path. Every master gets them. They are not secret.",
    )


@dataclass(frozen=True)
class Nodes:
    """Nodes"""

    node_name: str | None = setting(
        kinds.NODE_NAME,
        None,
        "The node's name.",
        otherwise="the inventory name in lower case; for an IP address, the hostname",
        per_host=True,
    )
    node_ip: tuple[str, ...] | None = setting(
        kinds.NODE_ADDRESSES,
        None,
        "The address of the node's kubelet, API server and etcd member.",
        otherwise="an inventory address that the host owns, else its default route's",
        per_host=True,
    )
    node_labels: dict[str, str] = setting(kinds.LABELS, {}, "The node's labels.", per_host=True)
    node_taints: tuple[kinds.Taint, ...] = setting(
        kinds.TAINTS, [], "The node's taints, each `key=value:Effect` or a mapping.", per_host=True
    )
    runtime: str = setting(
        values.one_of(*runtimes.RUNTIMES),
        "install",
        "Install containerd, install CRI-O, or use the runtime that the host has.",
        per_host=True,
    )
    containerd_config: dict[str, Any] = setting(
        node_kinds.CONTAINERD_CONFIG, {}, "Merged into containerd's configuration.", per_host=True
    )
    runtime_classes: dict[str, dict[str, Any]] = setting(
        node_kinds.RUNTIME_CLASSES,
        [],
        "Further handlers of containerd, each with its RuntimeClass: `{name, runtime_type, options, overhead}`.",
        per_host=True,
    )
    containerd_dir: str | None = setting(
        node_kinds.data_folder(layout.CONTAINERD_DATA),
        None,
        "The folder for containerd's images and containers, on [another disk](../configure/nodes.md#other-disks).",
        otherwise=f"`{layout.CONTAINERD_DATA}`",
        per_host=True,
    )
    kubelet_dir: str | None = setting(
        node_kinds.data_folder(layout.KUBELET_DIR),
        None,
        "The same for the kubelet's, with the pods' volumes.",
        otherwise=f"`{layout.KUBELET_DIR}`",
        per_host=True,
    )
    etcd_dir: str | None = setting(
        node_kinds.data_folder(layout.ETCD_DIR),
        None,
        "The same for etcd's, on hosts that have a member.",
        otherwise=f"`{layout.ETCD_DIR}`",
        per_host=True,
    )
    crio_capabilities: str = setting(
        values.one_of("strict", "docker"),
        "strict",
        "Containers' default capabilities under CRI-O: its own, or Docker's wider set.",
        per_host=True,
    )
    swap: str = setting(
        values.one_of("disable", "keep"),
        "disable",
        "Turn swap off for good, or let the kubelet tolerate it.",
        per_host=True,
    )
    sysctls: dict[str, str] = setting(
        node_kinds.SYSCTLS,
        {},
        "Further [kernel parameters](../configure/nodes.md#kernel-parameters), by name.",
        per_host=True,
    )
    firewall: str = setting(
        values.one_of("open", "leave"),
        "open",
        "Keep the [inner ports](../configure/firewall.md) to the cluster and open its ports in firewalld or ufw, or leave all that"
        " to you.",
        per_host=True,
    )
    firewall_sources: tuple[kinds.CIDR, ...] = setting(
        kinds.SOURCES, [], "Further CIDRs or addresses that may reach the inner ports.", per_host=True
    )
    resolv_conf: str | None = setting(
        values.PATH,
        None,
        "The resolver file that the node's pods inherit.",
        otherwise="the host's, past any local stub",
        per_host=True,
    )
    ignore_preflight_errors: tuple[str, ...] = setting(
        values.WORDS, [], "kubeadm's preflight checks to ignore, such as `NumCPU`.", per_host=True
    )
    containerd_restrict_oom_score_adj: bool = setting(
        values.BOOLEAN, False, "For hosts that are containers and lack CAP_SYS_RESOURCE.", per_host=True
    )
