"""kubeadm's documents for one node."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ..module_utils import layout, tokens
from . import patches, ranges
from .identity import Node
from .kinds import Taint, Version
from .patches import API_VERSIONS, Document
from .settings import Settings

CONTROL_PLANE_TAINT = Taint(layout.CONTROL_PLANE_ROLE, "", "NoSchedule")
_KUBEADM_LIFETIMES = (timedelta(days=3650), timedelta(days=365))


@dataclass(frozen=True)
class Surroundings:
    """What the documents refer to outside themselves."""

    version: Version
    endpoint: str = layout.BALANCER_ENDPOINT
    cri_socket: str = f"unix://{layout.CONTAINERD_SOCKET}"
    patches_dir: str | None = layout.PATCHES_DIR
    audit_policy_file: str | None = layout.AUDIT_POLICY
    ca_pin: str = "sha256:" + "0" * 64
    token: str = tokens.PLACEHOLDER
    # Whether kubeadm, and not Slipway, may be the one to make the certificates.
    kubeadm_issues: bool = False


@dataclass(frozen=True)
class Documents:
    init: Document
    cluster: Document
    join: Document
    kubelet: Document
    proxy: Document

    def for_init(self) -> tuple[Document, ...]:
        return self.init, self.cluster, self.kubelet, self.proxy


def taints(node: Node, settings: Settings) -> list[dict[str, str]]:
    own = [CONTROL_PLANE_TAINT] if node.master and not node.runs_workloads else []
    return [taint.as_object() for taint in dict.fromkeys([*own, *settings.node_taints])]


def documents(node: Node, settings: Settings, around: Surroundings) -> Documents:
    wait = f"{settings.timeout}s"
    local_api = {"advertiseAddress": node.ip, "bindPort": layout.API_PORT}
    shared = {
        "nodeRegistration": {
            "name": node.name,
            "criSocket": around.cri_socket,
            "taints": taints(node, settings),
            "kubeletExtraArgs": {"node-ip": ",".join(node.ips)},
            "ignorePreflightErrors": list(settings.ignore_preflight_errors) or None,
        },
        "patches": around.patches_dir and {"directory": around.patches_dir},
        "timeouts": dict.fromkeys(
            ("controlPlaneComponentHealthCheck", "kubeletHealthCheck", "tlsBootstrap", "discovery"), wait
        ),
    }
    discovery = {"apiServerEndpoint": around.endpoint, "token": around.token, "caCertHashes": [around.ca_pin]}
    bodies: dict[str, Document] = {
        "InitConfiguration": {"localAPIEndpoint": local_api, "bootstrapTokens": [{"ttl": "15m0s"}], **shared},
        "ClusterConfiguration": _cluster(settings, around),
        "JoinConfiguration": {
            "discovery": {"bootstrapToken": discovery},
            "controlPlane": {"localAPIEndpoint": local_api} if node.master else None,
            **shared,
        },
        "KubeletConfiguration": {"cgroupDriver": "systemd"},
        "KubeProxyConfiguration": {},
    }
    changes = [
        *bodies.items(),
        # Otherwise open watches keep a stopping API server alive until it is killed, 30 s later.
        ("ClusterConfiguration", {"apiServer": {"extraArgs": {"shutdown-watch-termination-grace-period": "3s"}}}),
        ("ClusterConfiguration", {"apiServer": {"extraArgs": settings.api_server_args}}),
        ("KubeletConfiguration", settings.kubelet_config),
        ("KubeProxyConfiguration", settings.kube_proxy_config),
        *settings.kubeadm_patches,
    ]
    made: dict[str, Document] = {kind: {"apiVersion": version, "kind": kind} for kind, version in API_VERSIONS.items()}
    for kind, change in changes:
        made[kind] = patches.merge(made[kind], change)
    return Documents(*made.values())


def _go_duration(span: timedelta) -> str:
    minutes, seconds = divmod(int(span.total_seconds()), 60)
    return f"{minutes // 60}h{minutes % 60}m{seconds}s"


def _cluster(settings: Settings, around: Surroundings) -> Document:
    shares = {
        f"node-cidr-mask-size-ipv{pods.version}": ranges.node_prefix(settings, pods) for pods in settings.pod_cidr
    }
    repository = settings.image_repository
    lifetimes = {
        "caCertificateValidityPeriod": max(settings.ca_lifetime, settings.cert_lifetime),
        "certificateValidityPeriod": settings.cert_lifetime,
    }
    if not around.kubeadm_issues:
        # kubeadm warns about more than its defaults, at every call.
        lifetimes = dict(zip(lifetimes, map(min, lifetimes.values(), _KUBEADM_LIFETIMES), strict=True))
    return {
        "kubernetesVersion": f"v{around.version}",
        "clusterName": settings.cluster_name,
        "controlPlaneEndpoint": around.endpoint,
        "imageRepository": repository,
        "networking": {
            "podSubnet": ranges.joined(settings.pod_cidr),
            "serviceSubnet": ranges.joined(settings.service_cidr),
            "dnsDomain": settings.dns_domain,
        },
        "encryptionAlgorithm": settings.key_algorithm,
        **{field: _go_duration(span) for field, span in lifetimes.items()},
        "apiServer": {"certSANs": list(settings.cert_sans) or None, **_auditing(settings, around.audit_policy_file)},
        "controllerManager": {"extraArgs": shares},
        "etcd": {"local": {"dataDir": layout.ETCD_DIR, "imageTag": settings.etcd_version}},
        # Under another registry kubeadm would drop the first part of coredns/coredns.
        "dns": repository and {"imageRepository": f"{repository}/coredns"},
    }


def _auditing(settings: Settings, policy_file: str | None) -> Document:
    if not (settings.audit_policy and policy_file):
        return {}

    def volume(name: str, folder: str, read_only: bool) -> dict[str, Any]:
        return {
            "name": name,
            "hostPath": folder,
            "mountPath": folder,
            "readOnly": read_only,
            "pathType": "DirectoryOrCreate",
        }

    return {
        "extraArgs": {
            "audit-policy-file": policy_file,
            "audit-log-path": f"{layout.AUDIT_LOG_DIR}/audit.log",
            "audit-log-maxage": 30,
            "audit-log-maxbackup": 10,
            "audit-log-maxsize": 100,
        },
        "extraVolumes": [
            volume("audit-policy", posixpath.dirname(policy_file), True),
            volume("audit-log", layout.AUDIT_LOG_DIR, False),
        ],
    }
