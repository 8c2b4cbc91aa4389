"""The options of the public modules. Their validation and their documentation both come from here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.shared import layout
from ..base.yaml_text import to_yaml
from ..formats import kinds, values
from ..formats.values import Kind
from .table import TABLE
from .topics.entry import Entry


@dataclass(frozen=True)
class Options:
    # Settings, without their prefix.
    settings: tuple[str, ...]
    own: Mapping[str, Entry]
    required: tuple[str, ...]


def _own(kind: Kind, default: Any, about: str) -> Entry:
    return Entry(kind, default, about, "", per_host=True, secret=False)


_token = values.matching(
    r"[a-z0-9]{6}\.[a-z0-9]{16}", "is not a bootstrap token. Make one with `kubeadm token create`."
)
_NODE = ("node_name", "node_ip")
_NETWORK = ("pod_cidr", "service_cidr", "node_prefix", "node_prefix_ipv6", "dns_domain")
_KEYS = ("cluster_name", "cert_sans", "key_algorithm", "ca_lifetime", "cert_lifetime")
_ENDPOINT = {"endpoint": _own(kinds.ENDPOINT, layout.BALANCER_ENDPOINT, "The API's `host:port` for nodes.")}

PKI = Options(
    ("version", *_NODE, "service_cidr", "dns_domain", *_KEYS, "ca_cert", "ca_key"),
    {
        "dest": _own(
            values.PATH,
            layout.KUBERNETES_DIR,
            "The directory on the host for the kubeconfigs. Certificates and keys go in its subdirectory `pki`.",
        ),
        **_ENDPOINT,
    },
    required=_NODE,
)
KUBEADM_CONFIG = Options(
    (
        "version",
        *_NODE,
        *_NETWORK,
        *_KEYS,
        *("node_taints", "image_repository", "etcd_version", "ignore_preflight_errors", "timeout"),
        *("api_server_args", "kubelet_config", "kube_proxy_config", "kube_proxy_mode"),
        *("cloud_provider", "kubeadm_file"),
        *("kubeadm_patches", "kubeadm_patches_json6902", "node_kubeadm_patches", "node_kubeadm_patches_json6902"),
    ),
    {
        "role": _own(
            values.one_of("master0", "master", "node"),
            "master0",
            "`master0` initialises the cluster, `master` joins it as a master, and `node` joins it as a worker.",
        ),
        "dest": _own(
            values.PATH,
            None,
            "A file on the host for the documents that `kubeadm init` or `kubeadm join` takes in this role.",
        ),
        "runs_workloads": _own(values.BOOLEAN, False, "Leave the control-plane taint off a master."),
        "audit_policy_file": _own(
            values.PATH, None, "An audit policy on the host. Without one, the API server keeps no audit log."
        ),
        "cluster_ca": _own(values.PEM, None, "The cluster's CA certificate, whose hash a joining node pins."),
        "token": _own(Kind("text", _token), None, "The join token. It is written to `dest`, and never returned."),
        **_ENDPOINT,
    },
    required=("version", *_NODE),
)
CNI_MANIFEST = Options(
    (
        *("cni", "version", "cluster_name", "pod_cidr", "node_prefix", "node_prefix_ipv6", "dns_domain"),
        *("cni_mtu", "cni_interface", "cni_encapsulation", "cilium_values", "kube_proxy_mode", "node_name"),
        *("cni_source", "image_repository", "mirror", "trusted_cas", "cache_dir", "checksums"),
    ),
    {
        "dest": _own(values.PATH, None, "A file on the host for the manifest."),
        "python": _own(values.PATH, "/usr/bin/python3", "The node's Python, for the `routed` service."),
        "endpoint": _own(
            kinds.ENDPOINT,
            None,
            "The API's `host:port` for nodes. By default, the network's pods use the Service `kubernetes`. `routed`,"
            f" and Cilium without kube-proxy, cannot use that Service, and default to `{layout.BALANCER_ENDPOINT}`.",
        ),
    },
    required=("cni",),
)


def documentation(options: Options) -> str:
    def describe(name: str, entry: Entry) -> dict[str, Any]:
        choices = re.findall(r"`([^`]+)`", entry.kind.name)
        default = str(entry.default) if entry.kind.ansible_type == "str" else entry.default
        return {
            "description": re.sub(r"`([^`]+)`", r"C(\1)", entry.about),
            "type": entry.kind.ansible_type,
            **({"choices": choices} if choices else {}),
            **({"required": True} if name in options.required else {}),
            **({} if entry.default is None else {"default": default}),
        }

    entries = {**{name: TABLE[name] for name in options.settings}, **options.own}
    return to_yaml({"options": {name: describe(name, entry) for name, entry in entries.items()}})
