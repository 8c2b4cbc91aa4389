"""What the cluster has as a whole, as settings: its version, addresses, endpoint, etcd, certificates and kube-proxy."""

import ipaddress
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.shared import etcd_members, k8s, layout
from ...module_utils.shared.state import LiveCluster, live_cluster
from ...module_utils.shared.version import Version
from ..base.invariants import present
from ..formats import kinds, x509
from ..model import cidrs, kube_vip
from ..settings.table import Settings
from . import found, nodes
from .derived import Derived
from .found import ENCRYPTION_FLAG, Found

_UPSTREAM = "registry.k8s.io"


@dataclass(frozen=True)
class FoundCluster:
    # By inventory name, each host that answered and is not blank.
    hosts: Mapping[str, Found]
    masters: Sequence[Found]
    etcd_group: Sequence[str]

    @property
    def first(self) -> Found:
        return self.masters[0]

    @cached_property
    def live(self) -> LiveCluster:
        return live_cluster(self.first.answers["live"])

    @cached_property
    def stored(self) -> k8s.Object:
        """kubeadm's stored configuration. The few fields that are read are the same in v1beta3 and v1beta4."""
        return found.document(self.first.answers["cluster_configuration"])

    @property
    def pod_cidr(self) -> str | None:
        """The pods' ranges, unless only the pod network knows them."""
        stored = self.stored.get("networking") or {}
        return self.first.flag(layout.CONTROLLER_MANAGER, "cluster-cidr") or stored.get("podSubnet")

    @cached_property
    def service_cidrs(self) -> tuple[kinds.CIDR, ...]:
        ranges = self.first.flag(layout.API_SERVER, "service-cluster-ip-range")
        return tuple(map(ipaddress.ip_network, ranges.split(",")))

    def ips(self, node: Found) -> list[str]:
        """A node's address of each family, in the order of the cluster's families."""
        held = self.live.nodes[node.name].ips
        found_ips = (next((ip for ip in held if kinds.family(ip) == cidr.version), None) for cidr in self.service_cidrs)
        return list(filter(None, found_ips))

    @cached_property
    def members(self) -> list[Found]:
        """The hosts of etcd's group, if they are all of it, run it as a service, and have its CA's key."""
        hosts = [self.hosts[host] for host in self.etcd_group if host in self.hosts and self.hosts[host].member_ip]
        cas = {
            "".join(pem.split())
            for host in hosts
            for flag, pem in host.survey["etcd_certificates"].items()
            if "ca-" in flag
        }
        is_all = {host.member_ip for host in hosts} == set(map(etcd_members.address, self.live.members))
        return hosts if is_all and len(cas) == 1 and any(host.survey["etcd_ca_key"] for host in hosts) else []

    @property
    def etcd_kind(self) -> str:
        if "etcd" in self.first.pods:
            return etcd_members.STACKED
        return etcd_members.SERVICE if self.members else etcd_members.EXTERNAL

    @cached_property
    def endpoint(self) -> kinds.Endpoint:
        """The API's endpoint. kube-proxy's works on every node, even where an installer has replaced kubeadm's."""
        server = re.search(r"server: *(\S+)", self.first.answers["kube_proxy"].get("kubeconfig.conf", ""))
        workers = [node for node in self.hosts.values() if node.name and not node.is_master]
        of_kubelet = next((node.state.credentials["kubelet.conf"].get("server") for node in workers), None)
        given = server[1] if server else of_kubelet or self.stored.get("controlPlaneEndpoint")
        return kinds.endpoint(given or self.first.flag(layout.API_SERVER, "advertise-address"))

    @cached_property
    def why_kube_vip_stays(self) -> str:
        """Empty where there is none, and where Slipway can take its address over."""
        states = [master.state for master in self.masters if master.state.kube_vip]
        addresses = set(map(kube_vip.address, states))
        reasons = [kube_vip.other_work(present(state.kube_vip)) for state in states]
        if None in addresses or len(addresses) > 1:
            reasons.append("its manifests do not give one IP address")
        elif states and not self._is_endpoint_local and not self._may_lead_to(addresses):
            reasons.append(f"the nodes reach the API at {self.endpoint}")
        return next(filter(None, reasons), "")

    def _may_lead_to(self, addresses: Container[str | None]) -> bool:
        ip = kinds.as_ip(self.endpoint.host)
        return self.endpoint.port == layout.API_PORT and (ip is None or ip in addresses)

    @property
    def floating_address(self) -> str | None:
        """kube-vip's, if Slipway takes it over."""
        addresses = (kube_vip.address(master.state) for master in self.masters)
        return None if self.why_kube_vip_stays else next(filter(None, addresses), None)

    @property
    def has_own_balancer(self) -> bool:
        return not (self._is_endpoint_local or self.floating_address)

    @property
    def _is_endpoint_local(self) -> bool:
        """Whether it is a proxy on each node, or one master."""
        host = self.endpoint.host
        of_masters = {word for master in self.masters for word in (master.name, master.host, *self.ips(master))}
        is_local = host == "localhost" or bool(kinds.as_ip(host) and ipaddress.ip_address(host).is_loopback)
        return is_local or host in of_masters


def derive(settings: Derived, cluster: FoundCluster, given: Settings) -> None:
    first = cluster.first
    settings.common |= {
        "version": str(first.version),
        "cluster_name": cluster.stored.get("clusterName") or "kubernetes",
        "pod_cidr": cluster.pod_cidr or cidrs.joined(given.pod_cidr),
        "service_cidr": cidrs.joined(cluster.service_cidrs),
        "dns_domain": first.kubelet_value("cluster-domain", "clusterDomain", "cluster.local"),
        "cni": "none",
        "encrypt_secrets": bool(first.flag(layout.API_SERVER, ENCRYPTION_FLAG)),
        # An audit policy is kept like any other flag and file.
        "audit_policy": False,
    }
    _node_prefixes(settings, first)
    if first.kubelet_flags.get("cloud-provider") == ["external"]:
        settings.set(None, "cloud_provider", given.cloud_provider or "external")
    if not cluster.live.dns["installed"] or (cluster.stored.get("dns") or {}).get("disabled"):
        settings.set(None, "coredns", False)
        settings.note(None, "The cluster's DNS is not kubeadm's, and stays yours. An upgrade leaves it as it is.")
    elif given.corefile:
        settings.set(None, "corefile", cluster.live.dns["corefile"])
    settings.patch(None, "ClusterConfiguration", "featureGates", cluster.stored.get("featureGates"))
    for part in (_images, _endpoint, _kube_vip, _etcd, _certificates, _kube_proxy):
        part(settings, cluster)
    if settings.common["encrypt_secrets"]:
        own = f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}"
        settings.note(
            None, f"{first.api_file(ENCRYPTION_FLAG)} is copied to {own}, which a restarted API server reads."
        )


def _node_prefixes(settings: Derived, first: Found) -> None:
    for pods in map(ipaddress.ip_network, settings.common["pod_cidr"].split(",")):
        name, usual = ("node_prefix", 24) if pods.version == 4 else ("node_prefix_ipv6", 64)
        of_family = first.flag(layout.CONTROLLER_MANAGER, f"node-cidr-mask-size-ipv{pods.version}")
        size = of_family or first.flag(layout.CONTROLLER_MANAGER, "node-cidr-mask-size")
        # Where the network hands out the addresses, the size must only leave room for the nodes.
        unused = max(usual, min(pods.max_prefixlen - 4, pods.prefixlen + 10))
        allocates = first.flag(layout.CONTROLLER_MANAGER, "allocate-node-cidrs") == "true"
        if (prefix := int(size or (usual if allocates else unused))) != usual:
            settings.set(None, name, prefix)


def _images(settings: Derived, cluster: FoundCluster) -> None:
    repository = found.container(cluster.first.pods[layout.API_SERVER])["image"].partition("@")[0].rpartition("/")[0]
    if repository != _UPSTREAM:
        settings.set(None, "image_repository", repository)
    for master in cluster.masters:
        running = {pod: found.container(body)["image"] for pod, body in master.pods.items()}
        for pod, image in running.items():
            wanted = f"{repository}/{pod}:{_etcd_tag(image) if pod == 'etcd' else f'v{master.version}'}"
            if image != wanted:
                settings.note(None, f"{pod} runs {image}, and gets {wanted} when it is next restarted.")
    dns = cluster.live.dns["image"] or ""
    if "coredns" not in settings.common and not dns.startswith(f"{repository}/coredns/coredns:"):
        settings.note(None, f"CoreDNS runs {dns}, and gets {repository}/coredns/coredns in an upgrade.")


def _etcd_tag(text: str) -> str:
    tag = found.tag(text)
    return tag if re.fullmatch(r"[0-9.]+-[0-9]+", tag) else f"{Version.of(tag)}-0"


def _endpoint(settings: Derived, cluster: FoundCluster) -> None:
    if cluster.has_own_balancer:
        settings.common |= {
            "api_balancer": "external",
            "api_endpoint": str(cluster.endpoint),
            "load_balancers_group": "none",
        }
        settings.note(None, f"The balancer at {cluster.endpoint} stays yours. Keep its list of masters current.")
        return
    settings.common["api_balancer"] = "haproxy"
    settings.note(
        None,
        f"The nodes reach the API at {cluster.endpoint}. They move to slipway_api_balancer when a node first joins, or"
        " in the first upgrade, and that restarts the control planes in turn, the kubelets and kube-proxy.",
    )


def _kube_vip(settings: Derived, cluster: FoundCluster) -> None:
    if address := cluster.floating_address:
        settings.set(None, "floating_address", address)
        text = f"site.yml takes {address} over from kube-vip, with a gap of a few seconds. That needs multicast VRRP."
        settings.note(None, text)
    elif why := cluster.why_kube_vip_stays:
        settings.note(None, f"kube-vip stays yours, for {why}. Put its manifest on each new master yourself.")


def _etcd(settings: Derived, cluster: FoundCluster) -> None:
    first = cluster.first
    if cluster.etcd_kind == etcd_members.EXTERNAL:
        ca = first.answers["files"].get(first.api_file("etcd-cafile"))
        settings.common |= {
            "etcd_group": "none",
            "etcd_endpoints": first.etcd_endpoints,
            "etcd_ca": ca and ca["content"],
        }
        settings.note(
            None,
            "etcd stays yours, for the group etcd is not all of it as a service with its CA's key. Before a master"
            " joins, set slipway_etcd_cert and slipway_etcd_key.",
        )
        return
    if cluster.members:
        tag = _etcd_tag(str(min(Version.of(member.survey["etcd_version"]) for member in cluster.members)))
        settings.note(None, "etcd's service runs as it is, until its version or its flags change, or it is restored.")
    else:
        tag = _etcd_tag(found.container(first.pods["etcd"])["image"])
    if f"{_UPSTREAM}/etcd:{tag}" not in first.survey["kubeadm_images"]:
        settings.set(None, "etcd_version", tag)
    for field_name, stem, flag in (
        ("serverCertSANs", "server", "cert-file"),
        ("peerCertSANs", "peer", "peer-cert-file"),
    ):
        names = {
            san
            for host in cluster.members or cluster.masters
            for san in _member_names(host, f"pki/etcd/{stem}", flag)
            - {host.name, host.member_ip, *(cluster.ips(host) if host.name else ())}
        }
        settings.patch(
            None, "ClusterConfiguration", f"etcd.local.{field_name}", sorted(names - {"localhost", "127.0.0.1", "::1"})
        )


def _member_names(host: Found, credential: str, flag: str) -> frozenset[str]:
    chain = x509.load_certificates(host.survey["etcd_certificates"].get(flag, ""))
    return (x509.profile_of(chain[0]) if chain else host.profile(credential)).sans


def _certificates(settings: Derived, cluster: FoundCluster) -> None:
    service = ["kubernetes", "default", "svc", settings.common["dns_domain"]]
    usual = {*(".".join(service[:count]) for count in range(1, 5)), str(cluster.service_cidrs[0][1])}
    usual |= {cluster.endpoint.host} if cluster.has_own_balancer else set()
    usual |= set(filter(None, [cluster.floating_address]))
    names = {
        san
        for master in cluster.masters
        for san in master.profile("pki/apiserver").sans - {master.name, cluster.ips(master)[0]}
    }
    settings.set(None, "cert_sans", sorted(names - usual))
    [certificate, *_] = x509.load_certificates(cluster.first.state.credentials["pki/apiserver"]["certificate"])
    if (algorithm := x509.algorithm_of(certificate)) in ("RSA-3072", "RSA-4096", "ECDSA-P256"):
        settings.set(None, "key_algorithm", algorithm)
    # A renewed certificate starts when its CA did, so it does not tell its own lifetime.
    hours = re.match(r"(\d+)h", str(cluster.stored.get("certificateValidityPeriod")))
    if hours and int(hours[1]) not in (0, 8760):
        settings.set(None, "cert_lifetime", hours[0])


def _kube_proxy(settings: Derived, cluster: FoundCluster) -> None:
    data = cluster.first.answers["kube_proxy"]
    config = nodes.pruned(found.document(data.get("config.conf", "")), drops_zeros=True)
    mode = config.pop("mode", None) if data else "none"
    settings.set(None, "kube_proxy_mode", mode)
    if mode == "ipvs":
        settings.note(
            None,
            "kube-proxy's IPVS mode is deprecated upstream since Kubernetes 1.35. To leave it, set"
            " slipway_kube_proxy_mode to nftables after the adoption, and run site.yml.",
        )
    # Its command line names each node.
    config.pop("hostnameOverride", None)
    if config.get("clusterCIDR") == settings.common["pod_cidr"]:
        del config["clusterCIDR"]
    settings.set(None, "kube_proxy_config", config)
