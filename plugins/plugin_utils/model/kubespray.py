"""What a kubespray inventory sets, and Slipway would not act on."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..base.problems import Finding, Invalid
from ..formats import values
from ..settings import addon_entries
from ..settings.addon_entries import Addon
from ..settings.table import PREFIX, TABLE, Settings
from . import host_ranges

# kubespray's variable and our setting, for what a cluster keeps for life.
_LASTING = {
    "kube_pods_subnet": "pod_cidr",
    "kube_service_addresses": "service_cidr",
    "kube_network_node_prefix": "node_prefix",
    "kube_network_plugin": "cni",
    "kube_encrypt_secret_data": "encrypt_secrets",
    "dns_domain": "dns_domain",
    "cluster_name": "dns_domain",
    "enable_dual_stack_networks": "pod_cidr",
    "ipv6_stack": "pod_cidr",
    "container_manager": "runtime",
    "loadbalancer_apiserver": "api_endpoint",
    "kube_vip_address": "floating_address",
    "cloud_provider": "cloud_provider",
    "external_cloud_provider": "cloud_provider",
}
_OTHERS = {
    "kube_version": "version",
    "kube_proxy_mode": "kube_proxy_mode",
    "supplementary_addresses_in_ssl_keys": "cert_sans",
    "kube_oidc_url": "oidc_issuer_url",
    "kube_image_repo": "image_repository",
    "kube_kubeadm_apiserver_extra_args": "api_server_args",
    "kube_apiserver_port": "api_endpoint",
    "kubeadm_patches": "static_pod_patches",
    "kubelet_max_pods": "kubelet_config",
    **dict.fromkeys(("system_reserved", "kube_reserved"), "reserved"),
    "additional_sysctl": "sysctls",
    "etcd_data_dir": "etcd_dir",
    "containerd_storage_dir": "containerd_dir",
    "containerd_additional_runtimes": "runtime_classes",
    "node_labels": "node_labels",
    "node_taints": "node_taints",
    "http_proxy": "http_proxy",
    "https_proxy": "https_proxy",
    **dict.fromkeys(("no_proxy", "additional_no_proxy"), "no_proxy"),
    "https_proxy_cert_file": "trusted_cas",
    **dict.fromkeys(("containerd_registries_mirrors", "containerd_registry_auth", "crio_registries"), "registries"),
    **dict.fromkeys(
        ("containerd_registries", "containerd_insecure_registries", "docker_registry_mirrors"), "registries"
    ),
    "files_repo": "mirror",
}
VARIABLES = (*_LASTING, *_OTHERS)
# In place of a setting, for what is wrong with the add-ons that these variables turn on.
SWITCHES = "kubespray's switches"
_SWITCHES = {
    "metrics_server_enabled": "metrics-server",
    "metallb_enabled": "metallb",
    "local_path_provisioner_enabled": "local-path",
    "enable_nodelocaldns": "node-local-dns",
}
# Each with its add-on, and that one's option.
_OPTIONS = {
    "metallb_ip_range": ("metallb", "addresses"),
    "local_path_provisioner_claim_root": ("local-path", "path"),
    "local_path_provisioner_is_default_storageclass": ("local-path", "default"),
    "nodelocaldns_ip": ("node-local-dns", "address"),
}
OF_ADDONS = (*_SWITCHES, *_OPTIONS, "metallb_config")
MASTERS_GROUPS = ("kube_control_plane", "kube-master", "kube_master")
NODES_GROUPS = ("kube_node", "kube-node")
# How the names of its other variables begin.
_OTHER_PREFIXES = """
    alb_ingress apiserver argocd audit auto_renew aws_ebs azure calico cert_manager cilium cinder_csi containerd coredns
    crio csi_snapshot custom_cni dns docker enable_coredns enable_dual enable_nodelocaldns etcd eviction
    external_hcloud external_huawei external_huaweicloud external_openstack external_oracle external_vsphere flannel
    gateway_api gcp_pd_csi gvisor helm ingress kata_containers kube kubeadm kubeconfig kubectl kubelet kubernetes
    loadbalancer_apiserver local_path local_volume macvlan metallb metrics_server nat_outgoing node_feature_discovery
    nodelocaldns ntp nvidia oci openstack registry resolvconf rh_subscription skydns_server system_reserved typha
    upcloud upstream_dns vsphere_csi
"""
# The rest of its sample inventory's.
_OTHER_NAMES = """
    access_ip access_ip6 allow_unsupported_distribution_setup bin_dir cert_management coreos_auto_upgrade
    credentials_dir crun_enabled debian_repo default_kubelet_config_dir deploy_container_engine deploy_netchecker
    disable_host_nameservers dl_k8s_io_url download_container download_validate_certs enable_nat_default_gateway
    event_ttl_duration get_helm_url github_url global_as_num ignore_assert_errors k8s_image_pull_policy
    local_release_dir manual_dns_server ndots no_proxy_exclude_workers peer_with_router persistent_volumes_enabled
    ping_access_ip remove_default_searchdomains retry_stagger rhel_enable_repos searchdomains
    skip_http_proxy_on_os_packages snapshot_controller_namespace storage_classes storage_googleapis_url
    sysctl_file_path sysctl_ignore_unknown_keys ubuntu_repo unsafe_show_logs volume_cross_zone_attachment youki_enabled
    yum_repo
"""
_OTHER_NAME = re.compile(
    rf"({'|'.join(_OTHER_PREFIXES.split())})(_.*)?|{'|'.join(_OTHER_NAMES.split())}"
    r"|(files|gcr_image|quay_image|github_image|docker_image)_repo|.*_download_url|system_\w+_reserved"
)
BASTION = "bastion"
NO_BASTION = (
    "kubespray's host bastion has no effect here. To connect through it, set ansible_ssh_common_args to"
    " -o ProxyJump=USER@ADDRESS for the cluster's hosts."
)
# What an unset setting comes to, in kubespray's words.
_DEFAULTS = {
    "cni": "calico",
    "encrypt_secrets": True,
    "kube_proxy_mode": "iptables",
    "image_repository": "registry.k8s.io",
}
_SAME = {"container_manager": "containerd", "kube_apiserver_port": "6443", "kubelet_max_pods": "110"}
_SAME |= {"etcd_data_dir": "/var/lib/etcd", "containerd_storage_dir": "/var/lib/containerd"}


def _agrees(variable: str, name: str, value: Any, settings: Settings) -> bool:
    word = str(value).strip().lower()
    if name != "encrypt_secrets" and word in ("", "none", "false", "no", "[]", "{}"):
        return True
    if variable in _SAME:
        return word == _SAME[variable]
    try:
        return bool(TABLE[name].kind.parse(value) == (getattr(settings, name) or _DEFAULTS.get(name)))
    except Invalid:
        return False


def ignored(variables: Mapping[str, Any], given: Iterable[str], settings: Settings) -> Iterable[tuple[str, bool]]:
    """A sentence for each ignored variable, and whether what it sets cannot change later. A given setting wins."""
    for variable, value in variables.items():
        name = (_LASTING | _OTHERS)[variable]
        overridden = variable == "cluster_name" and "dns_domain" in variables
        # That address may float on the hosts of load_balancers, or be the user's own.
        overridden |= variable == "kube_vip_address" and settings.api_endpoint is not None
        if PREFIX + name not in given and not overridden and not _agrees(variable, name, value, settings):
            shown = "" if isinstance(value, (dict, list)) or TABLE[name].secret else f" {value}"
            yield f"kubespray's {variable}{shown} has no effect here. Set {PREFIX}{name}.", variable in _LASTING


def _one_pool(config: Any) -> list[Any]:
    """The addresses in metallb_config. Whatever else it says is for a manifest of MetalLB's own objects."""
    match values.mapping(config):
        case {"address_pools": dict(pools), **rest} if set(rest) <= {"layer2"} and all(
            isinstance(pool, dict)
            and all(key == "ip_range" or (key, pool[key]) == ("auto_assign", True) for key in pool)
            for pool in pools.values()
        ):
            return [entry for pool in pools.values() for entry in values.items(pool.get("ip_range", []))]
    raise Invalid("has more in metallb_config than pools that layer 2 announces.")


def switched_on(variables: Mapping[str, Any], settings: Settings) -> tuple[tuple[Addon, ...], list[Finding]]:
    """An entry of slipway_addons with the same name wins."""
    wanted = []
    findings = []
    listed = {addon.name for addon in settings.addons}
    for switch, name in _SWITCHES.items():
        entry = {key: variables[given] for given, (own, key) in _OPTIONS.items() if own == name and given in variables}
        try:
            if name not in listed and values.boolean(variables.get(switch) or False):
                if name == "metallb" and variables.get("metallb_config"):
                    entry["addresses"] = _one_pool(variables["metallb_config"])
                wanted.append(addon_entries.one({"name": name, **entry}))
        except Invalid as error:
            text = f"kubespray's {switch} cannot be followed: it {error} Turn it off, or list {name} in slipway_addons."
            findings.append(Finding(None, text, setting=SWITCHES))
    return tuple(wanted), findings


def is_other_variable(name: str) -> bool:
    return name not in (*VARIABLES, *OF_ADDONS) and bool(_OTHER_NAME.fullmatch(name))


def ignored_too(names: Iterable[str]) -> list[tuple[str, bool]]:
    """One sentence for all the other variables, since kubespray's sample alone sets dozens."""
    listed = sorted(set(names))
    if not listed:
        return []
    return [(f"kubespray's {', '.join(listed)} {'have' if listed[1:] else 'has'} no effect here.", False)]


def missing_memberships(groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The groups into which kubespray would put each host as it starts, and whose variables it would so get."""
    masters, nodes = (
        [host for name in names for host in groups.get(name, ())] for names in (MASTERS_GROUPS, NODES_GROUPS)
    )
    # Too many are refused next, and should not be added one by one first.
    if groups.get("masters") or not masters or len({*masters, *nodes}) > host_ranges.MAX_HOSTS:
        return {}
    wanted = {"kube_control_plane": masters, "kube_node": nodes, "k8s_cluster": masters + nodes}
    wanted |= {"k8s-cluster": masters + nodes} if "k8s-cluster" in groups else {}
    missing: dict[str, list[str]] = {}
    for group, hosts in wanted.items():
        members = set(groups.get(group, ()))
        for host in (host for host in dict.fromkeys(hosts) if host not in members):
            missing.setdefault(host, []).append(group)
    return missing
