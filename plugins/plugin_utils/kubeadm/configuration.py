"""kubeadm's documents for one node."""

import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

from ...module_utils.shared import layout
from ...module_utils.shared.version import Version
from ..base.problems import Invalid
from ..formats import kinds, kubeadm_file, patches, values
from ..formats.patches import API_VERSIONS, Document
from ..model import cidrs
from ..model.identity import Node
from ..settings import endpoint
from ..settings.table import PREFIX, Settings
from . import api_server, profiles

CONTROL_PLANE_TAINT = kinds.Taint(layout.CONTROL_PLANE_ROLE, "", "NoSchedule")
# Other pods get the first 40 s, which covers their usual 30.
_GRACEFUL_SHUTDOWN = {"shutdownGracePeriod": "60s", "shutdownGracePeriodCriticalPods": "20s"}
_KUBEADM_LIFETIMES = (timedelta(days=3650), timedelta(days=365))


@dataclass(frozen=True)
class Environment:
    """What the documents refer to outside themselves."""

    version: Version
    endpoint: str = layout.BALANCER_ENDPOINT
    cri_socket: str = f"unix://{layout.CONTAINERD_SOCKET}"
    patches_dir: str | None = layout.PATCHES_DIR
    audit_policy_file: str | None = layout.AUDIT_POLICY
    ca_pin: str = "sha256:" + "0" * 64
    token: str = layout.TOKEN_PLACEHOLDER
    # Whether the documents stand alone: kubeadm may make the certificates, and Slipway writes no other file.
    kubeadm_issues: bool = False


@dataclass(frozen=True)
class Documents:
    init: Document
    cluster: Document
    join: Document
    kubelet: Document
    proxy: Document

    def every(self) -> tuple[Document, ...]:
        return self.init, self.cluster, self.join, self.kubelet, self.proxy

    def for_init(self) -> tuple[Document, ...]:
        return self.init, self.cluster, self.kubelet, self.proxy


def taints(node: Node, settings: Settings) -> list[dict[str, str]]:
    own = [CONTROL_PLANE_TAINT] if node.master and not node.runs_workloads else []
    return [taint.as_object() for taint in dict.fromkeys([*own, *settings.node_taints])]


def documents(node: Node, settings: Settings, environment: Environment) -> Documents:
    """What the cluster stores: all but the node's own patches. Invalid names the setting at fault."""
    by_kind = _defaults(node, settings, environment)
    for part in _api_server_parts(settings, environment):
        by_kind["ClusterConfiguration"] = patches.merge(by_kind["ClusterConfiguration"], {"apiServer": part})
    for kind, change in profiles.patches(settings):
        by_kind[kind] = patches.merge(by_kind[kind], change)
    if settings.kubeadm_file:
        with _blamed_on("kubeadm_file"):
            by_kind = _on_users_file(by_kind, node, settings, environment)
    for kind, change in _from_settings(settings):
        by_kind[kind] = patches.merge(by_kind[kind], change)
    shared = _patched(by_kind, settings, "kubeadm_patches", "kubeadm_patches_json6902")
    if settings.api_balancer == "ipvs":
        _exclude_virtual_address(shared.proxy, settings)
    return shared


def _exclude_virtual_address(proxy: Document, settings: Settings) -> None:
    if proxy.get("mode") == "nftables":
        raise Invalid(
            "kube-proxy in the mode nftables empties the kernel's IPVS table when it starts, and slipway_api_balancer"
            " is ipvs. Choose another slipway_kube_proxy_mode, or haproxy."
        )
    cidr = str(ipaddress.ip_network(endpoint.virtual_address(settings)))
    ipvs = proxy.get("ipvs", {})
    proxy["ipvs"] = ipvs | {"excludeCIDRs": list(dict.fromkeys([*values.items(ipvs.get("excludeCIDRs", [])), cidr]))}


def with_own_patches(
    shared: Documents, node: Node, settings: Settings, reserved: Mapping[str, str] | None = None
) -> Documents:
    names = ("node_kubeadm_patches", "node_kubeadm_patches_json6902")
    for name, kind in ((setting, kind) for setting in names for kind, _ in getattr(settings, setting)):
        with _blamed_on(name):
            if kind == "KubeProxyConfiguration":
                raise Invalid(f"has a {kind}, of which all nodes share one. Move it to slipway_{name[5:]}.")
            is_for_member = node.has_member and kind == "ClusterConfiguration"
            if not (node.master or is_for_member) and kind in ("InitConfiguration", "ClusterConfiguration"):
                raise Invalid(f"has a {kind}, which matches nothing on a worker. Give it to masters only.")
    by_kind = {document["kind"]: document for document in shared.every()}
    for kind, change in _of_node(node, settings, reserved or {}):
        by_kind[kind] = patches.merge(by_kind[kind], change)
    own = _patched(by_kind, settings, *names)
    # Last, for the kubelet exits if these do not fit the user's own.
    if settings.graceful_shutdown and not any(name.startswith("shutdownGracePeriod") for name in own.kubelet):
        return replace(own, kubelet=own.kubelet | _GRACEFUL_SHUTDOWN)
    return own


def _of_node(node: Node, settings: Settings, reserved: Mapping[str, str]) -> Iterator[tuple[str, Document]]:
    if reserved:
        yield "KubeletConfiguration", {"systemReserved": dict(reserved)}
    if settings.node_kubelet_config:
        yield "KubeletConfiguration", settings.node_kubelet_config
    if settings.expose_metrics and (node.master or node.has_member) and not settings.etcd_endpoints:
        # kubeadm's probes take the first.
        ips = ("::1" if kinds.family(node.ip) == 6 else "127.0.0.1", node.ip)
        urls = ",".join(f"http://{layout.host_port(ip, layout.METRICS_PORTS['etcd'])}" for ip in ips)
        yield "ClusterConfiguration", {"etcd": {"local": {"extraArgs": {"listen-metrics-urls": urls}}}}


def with_etcd_apart(stacked: Documents, endpoints: Sequence[str]) -> Documents:
    """To kubeadm, all but stacked etcd is external."""
    folder = layout.KUBERNETES_DIR
    external = {
        "endpoints": list(endpoints),
        "caFile": f"{folder}/{layout.ETCD_CA}",
        "certFile": f"{folder}/{layout.ETCD_CLIENT}.crt",
        "keyFile": f"{folder}/{layout.ETCD_CLIENT}.key",
    }
    return replace(stacked, cluster=stacked.cluster | {"etcd": {"external": external}})


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{PREFIX}{name} {error}") from None


def _patched(by_kind: dict[str, Document], settings: Settings, *names: str) -> Documents:
    for name in names:
        with _blamed_on(name):
            for kind, patch in getattr(settings, name):
                by_kind[kind] = patches.apply(by_kind[kind], patch)
    by_kind["ClusterConfiguration"] = api_server.with_own_plugins(by_kind["ClusterConfiguration"], settings)
    return Documents(*by_kind.values())


def _on_users_file(
    base: dict[str, Document], node: Node, settings: Settings, environment: Environment
) -> dict[str, Document]:
    variables = {
        "version": f"v{environment.version}",
        "cluster_name": settings.cluster_name,
        "endpoint": environment.endpoint,
        "pod_cidr": cidrs.joined(settings.pod_cidr),
        "service_cidr": cidrs.joined(settings.service_cidr),
        "dns_domain": settings.dns_domain,
        "cert_sans": list(settings.cert_sans),
        "image_repository": settings.image_repository or "registry.k8s.io",
    }
    own = {"node_name": node.name, "node_ip": node.ip, "cri_socket": environment.cri_socket}
    given = kubeadm_file.bodies(str(settings.kubeadm_file), variables | own)
    elsewhere = kubeadm_file.bodies(str(settings.kubeadm_file), variables | dict.fromkeys(own, "another"))
    for kind in ("ClusterConfiguration", "KubeletConfiguration", "KubeProxyConfiguration"):
        if given.get(kind) != elsewhere.get(kind):
            raise Invalid(f"has a {kind} that differs between nodes. Put that part in slipway_node_kubeadm_patches.")
    if not node.master:
        given.get("JoinConfiguration", {}).pop("controlPlane", None)
    implied = {
        "clusterDomain": settings.dns_domain,
        "failSwapOn": settings.swap == "disable",
        "resolvConf": settings.resolv_conf,
        "dns.disabled": not settings.coredns,
        "proxy.disabled": settings.kube_proxy_mode == "none",
    }
    conflicts = [text for kind in given for text in kubeadm_file.conflicts(given[kind], base[kind], implied)]
    if conflicts:
        text = f"contradicts the settings in {', '.join(dict.fromkeys(conflicts))}. Make them agree, or leave it out."
        raise Invalid(text)
    return base | {kind: patches.merge(base[kind], kubeadm_file.without_reserved(body)) for kind, body in given.items()}


def _api_server_parts(settings: Settings, environment: Environment) -> Iterator[Document]:
    if settings.audit_policy and environment.audit_policy_file:
        yield api_server.auditing(environment.audit_policy_file)
    if not environment.kubeadm_issues:
        yield api_server.hardening(settings)


def _from_settings(settings: Settings) -> Iterator[tuple[str, Document]]:
    yield "ClusterConfiguration", {"apiServer": {"extraArgs": settings.api_server_args}}
    if settings.cloud_provider:
        external = {"cloud-provider": "external"}
        yield "ClusterConfiguration", {"controllerManager": {"extraArgs": external}}
        for kind in ("InitConfiguration", "JoinConfiguration"):
            yield kind, {"nodeRegistration": {"kubeletExtraArgs": external}}
    if settings.expose_metrics:
        # Each takes one address, and the probes need loopback.
        anywhere = "::" if settings.service_cidr[0].version == 6 else "0.0.0.0"
        flags = {"extraArgs": {"bind-address": anywhere}}
        yield "ClusterConfiguration", {"controllerManager": flags, "scheduler": flags}
        address = layout.host_port(anywhere, layout.METRICS_PORTS["kube-proxy"])
        yield "KubeProxyConfiguration", {"metricsBindAddress": address}
    if settings.kube_proxy_mode == "none":
        yield "ClusterConfiguration", {"proxy": {"disabled": True}}
    elif settings.kube_proxy_mode:
        yield "KubeProxyConfiguration", {"mode": settings.kube_proxy_mode}
    yield "KubeletConfiguration", settings.kubelet_config
    yield "KubeProxyConfiguration", settings.kube_proxy_config


def _defaults(node: Node, settings: Settings, environment: Environment) -> dict[str, Document]:
    wait = f"{settings.timeout}s"
    local_api = {"advertiseAddress": node.ip, "bindPort": layout.API_PORT}
    shared = {
        "nodeRegistration": {
            "name": node.name,
            "criSocket": environment.cri_socket,
            "taints": taints(node, settings),
            "kubeletExtraArgs": {"node-ip": ",".join(node.ips)},
            "ignorePreflightErrors": list(settings.ignore_preflight_errors) or None,
        },
        "patches": environment.patches_dir and {"directory": environment.patches_dir},
        "timeouts": dict.fromkeys(
            ("controlPlaneComponentHealthCheck", "kubeletHealthCheck", "tlsBootstrap", "discovery"), wait
        ),
    }
    discovery = {
        "apiServerEndpoint": environment.endpoint,
        "token": environment.token,
        "caCertHashes": [environment.ca_pin],
    }
    bodies: dict[str, Document] = {
        "InitConfiguration": {"localAPIEndpoint": local_api, "bootstrapTokens": [{"ttl": "15m0s"}], **shared},
        "ClusterConfiguration": _cluster(settings, environment),
        "JoinConfiguration": {
            "discovery": {"bootstrapToken": discovery},
            "controlPlane": {"localAPIEndpoint": local_api} if node.master else None,
            **shared,
        },
        "KubeletConfiguration": {"cgroupDriver": "systemd"},
        "KubeProxyConfiguration": {},
    }
    return {
        kind: patches.merge({"apiVersion": version, "kind": kind}, bodies[kind])
        for kind, version in API_VERSIONS.items()
    }


def go_duration(span: timedelta) -> str:
    minutes, seconds = divmod(int(span.total_seconds()), 60)
    return f"{minutes // 60}h{minutes % 60}m{seconds}s"


def _cluster(settings: Settings, environment: Environment) -> Document:
    masks = {f"node-cidr-mask-size-ipv{pods.version}": cidrs.node_prefix(settings, pods) for pods in settings.pod_cidr}
    repository = settings.image_repository
    virtual = [endpoint.virtual_address(settings)] if settings.api_balancer == "ipvs" else []
    # The masters' own is only in their certificates, so that it changes with no restart.
    if settings.floating_address and not endpoint.floating_on_masters(settings):
        virtual.append(settings.floating_address)
    lifetimes = {
        "caCertificateValidityPeriod": max(settings.ca_lifetime, settings.cert_lifetime),
        "certificateValidityPeriod": settings.cert_lifetime,
    }
    if not environment.kubeadm_issues:
        # kubeadm warns about more than its defaults, at every call.
        lifetimes = dict(zip(lifetimes, map(min, lifetimes.values(), _KUBEADM_LIFETIMES), strict=True))
    return {
        "kubernetesVersion": f"v{environment.version}",
        "clusterName": settings.cluster_name,
        "controlPlaneEndpoint": environment.endpoint,
        "imageRepository": repository,
        "networking": {
            "podSubnet": cidrs.joined(settings.pod_cidr),
            "serviceSubnet": cidrs.joined(settings.service_cidr),
            "dnsDomain": settings.dns_domain,
        },
        "encryptionAlgorithm": settings.key_algorithm,
        **{field: go_duration(span) for field, span in lifetimes.items()},
        "apiServer": {
            "certSANs": [kinds.endpoint(environment.endpoint).host, *virtual, *settings.cert_sans],
            # Otherwise open watches keep a stopping API server alive until it is killed, 30 s later.
            "extraArgs": {"shutdown-watch-termination-grace-period": "3s"},
        },
        "scheduler": {"extraArgs": {}},
        "controllerManager": {"extraArgs": masks},
        "etcd": {"local": {"dataDir": layout.ETCD_DIR, "imageTag": settings.etcd_version}},
        # Under another registry kubeadm would drop the first part of coredns/coredns.
        "dns": repository and {"imageRepository": f"{repository}/coredns"} if settings.coredns else {"disabled": True},
    }
