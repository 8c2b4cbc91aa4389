"""What a kubespray inventory sets, and Slipway would not act on."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..base.problems import Invalid
from ..settings.table import PREFIX, TABLE, Settings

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
    "kube_vip_address": "api_endpoint",
    "cloud_provider": "cloud_provider",
    "external_cloud_provider": "cloud_provider",
}
_OTHERS = {
    "kube_version": "version",
    "kube_proxy_mode": "kube_proxy_mode",
    "supplementary_addresses_in_ssl_keys": "cert_sans",
    "kube_oidc_url": "oidc_issuer_url",
    "kube_image_repo": "image_repository",
    "kube_pod_security_default_enforce": "pod_security",
    "kube_kubeadm_apiserver_extra_args": "api_server_args",
    "kube_apiserver_port": "api_endpoint",
    "kubeadm_patches": "static_pod_patches",
    "kubelet_max_pods": "kubelet_config",
    "node_labels": "node_labels",
    "node_taints": "node_taints",
}
VARIABLES = (*_LASTING, *_OTHERS)
# What an unset setting comes to, in kubespray's words.
_DEFAULTS = {
    "cni": "calico",
    "encrypt_secrets": True,
    "kube_proxy_mode": "iptables",
    "image_repository": "registry.k8s.io",
}
_SAME = {"container_manager": "containerd", "kube_apiserver_port": "6443", "kubelet_max_pods": "110"}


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
    """A sentence for each, and whether it is about something that cannot change later. A given setting wins."""
    for variable, value in variables.items():
        name = (_LASTING | _OTHERS)[variable]
        overridden = variable == "cluster_name" and "dns_domain" in variables
        if PREFIX + name not in given and not overridden and not _agrees(variable, name, value, settings):
            shown = "" if isinstance(value, (dict, list)) else f" {value}"
            yield f"kubespray's {variable}{shown} has no effect here. Set {PREFIX}{name}.", variable in _LASTING


def etcd_apart(etcd: Iterable[str], masters: Iterable[str]) -> list[str]:
    return sorted(set(etcd) - set(masters))
