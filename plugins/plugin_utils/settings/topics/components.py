"""The settings of what runs on the nodes: Kubernetes' components, the add-ons and the host itself."""

from dataclasses import dataclass
from typing import Any

from ....module_utils.shared import layout, runtimes
from ...formats import json_patch, kinds, patches, pod_patches, values
from ...formats import kubeadm_file as kubeadm_files
from .. import addon_entries, containerd_kinds, node_kinds
from .entry import setting


@dataclass(frozen=True)
class Addons:
    """Clouds and add-ons"""

    cloud_provider: str | None = setting(
        values.one_of("aws", "azure", "openstack", "vsphere", "external"),
        None,
        "The cloud whose cloud controller manager initialises the nodes.",
    )
    cloud_config: str | None = setting(
        values.CONFIGURATION,
        None,
        "The text of the cloud provider's configuration, which Slipway stores in a Secret. Keep it in a vault.",
        secret=True,
    )
    cloud_manifest: addon_entries.Addon | None = setting(
        addon_entries.CLOUD_MANIFEST,
        None,
        "The manifest of the [cloud controller manager](../configure/clouds.md), in the form of an entry of"
        " `slipway_addons`.",
        secret=True,
    )
    addons: tuple[addon_entries.Addon, ...] = setting(
        addon_entries.ADDONS,
        [],
        "The [add-ons](../configure/addons.md) to install, in order. Each entry is a manifest, a Helm chart or the"
        " name of a built-in add-on.",
        secret=True,
    )


@dataclass(frozen=True)
class Kubeadm:
    """kubeadm and component configuration"""

    kubeadm_file: str | None = setting(
        kubeadm_files.FILE,
        None,
        "Your own kubeadm configuration file, or a Jinja2 template of such a file. Slipway applies the settings and"
        " patches on top of it.",
    )
    api_server_args: dict[str, str] = setting(
        kinds.FLAGS, {}, "Extra flags for the API server, as a mapping from flag name to value."
    )
    kubelet_config: dict[str, Any] = setting(
        patches.FIELDS, {}, "Fields to set in the KubeletConfiguration of every node."
    )
    node_kubelet_config: dict[str, Any] = setting(
        patches.FIELDS,
        {},
        "Fields to set in the KubeletConfiguration of one host or group. They are applied after"
        " `slipway_kubelet_config`.",
        per_host=True,
    )
    reserved: dict[str, str] | str | None = setting(
        node_kinds.RESERVED,
        None,
        "The resources that the kubelet reserves for the system (`systemReserved`). Give `{cpu, memory,"
        " ephemeral-storage, pid}`, or `auto` to reserve [by the host's size](../configure/nodes.md).",
        per_host=True,
    )
    graceful_shutdown: bool | None = setting(
        values.BOOLEAN,
        None,
        "Whether the kubelet [delays a host's shutdown](../configure/nodes.md#graceful-shutdown) for up to 60 s to"
        " stop the pods.",
        otherwise="`true` for a new cluster; a running cluster stays as it is",
    )
    expose_metrics: bool = setting(
        values.BOOLEAN,
        False,
        "Whether etcd, the scheduler, the controller manager and kube-proxy serve their"
        " [metrics](../configure/nodes.md#metrics) on the node's address, and not only on loopback.",
    )
    kube_proxy_config: dict[str, Any] = setting(patches.FIELDS, {}, "Fields to set in the KubeProxyConfiguration.")
    kubeadm_patches: tuple[tuple[str, dict[str, Any]], ...] = setting(
        patches.PATCHES,
        [],
        "Merge patches for kubeadm's configuration. Each patch is a mapping or YAML text with a `kind`. Arguments and"
        " volumes are merged by name, and SANs are appended.",
    )

    kubeadm_patches_json6902: tuple[tuple[str, list[json_patch.Operation]], ...] = setting(
        patches.JSON6902,
        [],
        "JSON patches (RFC 6902) for kubeadm's configuration, each written `{kind, patch}`. They are applied after"
        " the cluster's merge patches.",
    )
    node_kubeadm_patches: tuple[tuple[str, dict[str, Any]], ...] = setting(
        patches.PATCHES,
        [],
        "Merge patches for the kubeadm configuration of one host or group. They are applied after all of the"
        " cluster's patches.",
        per_host=True,
    )
    node_kubeadm_patches_json6902: tuple[tuple[str, list[json_patch.Operation]], ...] = setting(
        patches.JSON6902,
        [],
        "JSON patches (RFC 6902) for the kubeadm configuration of one host or group. They are applied last.",
        per_host=True,
    )
    static_pod_patches: tuple[pod_patches.PodPatch, ...] = setting(
        pod_patches.PATCHES,
        [],
        "[Patches](../configure/patches.md) that kubeadm applies to the control plane's static pods, each written"
        " `{target, type, patch}`.",
    )
    node_static_pod_patches: tuple[pod_patches.PodPatch, ...] = setting(
        pod_patches.PATCHES,
        [],
        "Patches for the static pods of one master. They are applied after `slipway_static_pod_patches`.",
        per_host=True,
    )

    master_files: dict[str, str] = setting(
        kinds.MASTER_FILES,
        {},
        "Files to put on every master, such as a file that one of your flags names, as a mapping from path to text."
        " Slipway does not treat the text as secret.",
    )


@dataclass(frozen=True)
class Nodes:
    """Nodes"""

    node_name: str | None = setting(
        kinds.NODE_NAME,
        None,
        "The name of the host's Node object.",
        otherwise="the inventory name in lower case, or the hostname if the inventory name is an IP address",
        per_host=True,
    )
    node_ip: tuple[str, ...] | None = setting(
        kinds.NODE_ADDRESSES,
        None,
        "The IP address that the node's kubelet, API server and etcd member use. Change it to"
        " [move the node](../operate/new-addresses.md).",
        otherwise="an address from the inventory that the host owns, or else the address of the host's default route",
        per_host=True,
    )
    node_labels: dict[str, str] = setting(kinds.LABELS, {}, "The labels to put on the node.", per_host=True)
    node_taints: tuple[kinds.Taint, ...] = setting(
        kinds.TAINTS, [], "The taints to put on the node. Each taint is `key=value:Effect` or a mapping.", per_host=True
    )
    runtime: str = setting(
        values.one_of(*runtimes.RUNTIMES),
        "install",
        "The [container runtime](../configure/runtimes.md). `install` installs containerd, and `crio` installs CRI-O."
        " `host-containerd` and `host-crio` use the runtime that the host already has.",
        per_host=True,
    )
    containerd_config: dict[str, Any] = setting(
        containerd_kinds.CONTAINERD_CONFIG,
        {},
        "Configuration that is merged into the `config.toml` of the containerd that Slipway installs.",
        per_host=True,
    )
    runtime_classes: dict[str, dict[str, Any]] = setting(
        containerd_kinds.RUNTIME_CLASSES,
        [],
        "Extra runtime handlers for containerd, each written `{name, runtime_type, options, overhead}`. Slipway"
        " creates a RuntimeClass for each handler.",
        per_host=True,
    )
    containerd_dir: str | None = setting(
        node_kinds.data_folder(layout.CONTAINERD_DATA),
        None,
        "The directory on a [separate disk](../configure/nodes.md#separate-disks) for containerd's images and"
        " containers.",
        otherwise=f"`{layout.CONTAINERD_DATA}`",
        per_host=True,
    )
    kubelet_dir: str | None = setting(
        node_kinds.data_folder(layout.KUBELET_DIR),
        None,
        "The directory on a separate disk for the kubelet's data, which includes the pods' volumes.",
        otherwise=f"`{layout.KUBELET_DIR}`",
        per_host=True,
    )
    etcd_dir: str | None = setting(
        node_kinds.data_folder(layout.ETCD_DIR),
        None,
        "The directory on a separate disk for etcd's data, on hosts that run an etcd member.",
        otherwise=f"`{layout.ETCD_DIR}`",
        per_host=True,
    )
    crio_capabilities: str = setting(
        values.one_of("strict", "docker"),
        "strict",
        "The default capabilities of containers under CRI-O. `strict` is CRI-O's own set, and `docker` is Docker's"
        " wider set.",
        per_host=True,
    )
    swap: str = setting(
        values.one_of("disable", "keep"),
        "disable",
        "What Slipway does about swap. `disable` turns swap off permanently. `keep` leaves swap on and lets the"
        " kubelet tolerate it.",
        per_host=True,
    )
    sysctls: dict[str, str] = setting(
        node_kinds.SYSCTLS,
        {},
        "Extra [kernel parameters](../configure/nodes.md#kernel-parameters), as a mapping from name to value.",
        per_host=True,
    )
    firewall: str = setting(
        values.one_of("open", "leave"),
        "open",
        "Whether Slipway manages the [firewall](../configure/firewall.md). `open` restricts the internal ports to the"
        " cluster, and opens the cluster's ports in firewalld or ufw. `leave` does neither.",
        per_host=True,
    )
    firewall_sources: tuple[kinds.CIDR, ...] = setting(
        kinds.SOURCES, [], "CIDRs or addresses outside the cluster that may reach the internal ports.", per_host=True
    )
    resolv_conf: str | None = setting(
        values.PATH,
        None,
        "The path on the host of the resolver file that the node's pods inherit.",
        otherwise="the host's first resolver file that names no loopback server",
        per_host=True,
    )
    ignore_preflight_errors: tuple[str, ...] = setting(
        values.WORDS, [], "The kubeadm preflight checks whose errors are ignored, such as `NumCPU`.", per_host=True
    )
    containerd_restrict_oom_score_adj: bool = setting(
        values.BOOLEAN,
        False,
        "Sets containerd's `restrict_oom_score_adj`. Turn it on for hosts that are themselves containers and lack"
        " `CAP_SYS_RESOURCE`.",
        per_host=True,
    )
