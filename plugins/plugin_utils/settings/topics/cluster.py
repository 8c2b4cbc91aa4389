"""The settings that give a cluster its shape: its hosts, addresses, network, endpoint and etcd."""

from dataclasses import dataclass
from typing import Any

from ....module_utils.shared.networks import NETWORKS
from ....module_utils.shared.version import Version
from ...formats import kinds, sources, values
from .entry import setting


@dataclass(frozen=True)
class Cluster:
    """The cluster and its inventory"""

    version: Version | None = setting(
        kinds.KUBERNETES_VERSION,
        None,
        "The Kubernetes release, 1.31 or later: `1.36.4` or `v1.36.4`.",
        otherwise="the bundle's; else required",
    )
    bundle: str | None = setting(
        sources.LOCATION,
        None,
        "An offline bundle: a folder or an archive, on the controller or at an address.",
        otherwise="none: download",
        secret=True,
    )
    cluster_name: str = setting(
        kinds.CLUSTER_NAME, "kubernetes", "The cluster's name, in kubeadm's configuration and in kubeconfigs."
    )
    masters_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group of the masters.",
        otherwise="`masters`, else `kube_control_plane`",
        per_host=True,
    )
    nodes_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group of the hosts that run workloads.",
        otherwise="`nodes`, else `kube_node`",
        per_host=True,
    )
    load_balancers_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group of the load balancers, or `none`.",
        otherwise="`load_balancers`",
    )
    host_settings: dict[str, Any] = setting(
        values.MAPPING,
        {},
        "Per-host settings by inventory name, as in `{w1: {slipway_swap: keep}}`. They win over that host's variables.",
        per_host=True,
    )
    kubeconfig_file: str | None = setting(values.PATH, None, "Where on the controller to write an admin kubeconfig.")


@dataclass(frozen=True)
class Addresses:
    """Addresses and DNS"""

    pod_cidr: tuple[kinds.CIDR, ...] = setting(kinds.CIDRS, "10.244.0.0/16", "The pods' addresses.")
    service_cidr: tuple[kinds.CIDR, ...] = setting(kinds.CIDRS, "10.96.0.0/12", "The Services' addresses.")
    node_prefix: int = setting(
        values.whole_number(8, 30), 24, "The prefix length of each node's share of the IPv4 pod CIDR."
    )
    node_prefix_ipv6: int = setting(values.whole_number(32, 126), 64, "The same for the IPv6 pod CIDR.")
    dns_domain: str = setting(kinds.DNS_NAME, "cluster.local", "The domain of Services' names.")
    coredns: bool = setting(values.BOOLEAN, True, "Install and upgrade CoreDNS, or leave the cluster's DNS to you.")
    corefile: str | None = setting(
        values.BLOCK, None, "CoreDNS's whole Corefile.", otherwise="kubeadm's, or what the cluster has"
    )


@dataclass(frozen=True)
class PodNetwork:
    """The pod network"""

    cni: str | None = setting(
        values.one_of(*NETWORKS),
        None,
        "The pod network.",
        otherwise="the bundle's; else `calico`",
    )
    cni_source: str | None = setting(
        values.PATH,
        None,
        "A copy of the network's upstream manifest or chart on the controller.",
        otherwise="the bundle's, or download",
    )
    cni_mtu: int | None = setting(values.whole_number(576, 65535), None, "The pods' MTU.", otherwise="automatic")
    cni_interface: str | None = setting(
        values.TEXT,
        None,
        "The interface of pods' traffic between nodes: a regular expression for its name, or an address that it"
        " reaches.",
        otherwise="that of the node's address",
    )
    cni_encapsulation: str | None = setting(
        values.one_of("vxlan", "ipip", "none"),
        None,
        "How pods' packets cross between nodes.",
        otherwise="`vxlan`; on a live cluster, as it was installed",
    )
    cilium_values: dict[str, Any] = setting(values.MAPPING, {}, "Further values for Cilium's chart.")
    kube_proxy_mode: str | None = setting(
        values.one_of("iptables", "ipvs", "nftables", "none"),
        None,
        "How kube-proxy programs Services. With `none` it is not installed, and Cilium replaces it.",
        otherwise="`iptables`",
    )


@dataclass(frozen=True)
class Endpoint:
    """The API's endpoint"""

    api_balancer: str = setting(
        values.one_of("haproxy", "ipvs", "external"),
        "haproxy",
        "How nodes reach the API servers: through HAProxy or IPVS on each node, or through one balancer for all.",
    )
    api_endpoint: kinds.Endpoint | None = setting(
        kinds.ENDPOINT,
        None,
        "For `external`: your own balancer, or where the hosts in `load_balancers` serve.",
        otherwise="the address of the only host in `load_balancers`",
    )
    floating_address: str | None = setting(
        kinds.ADDRESS,
        None,
        "The address that moves between the hosts in `load_balancers`.",
        otherwise="that in `slipway_api_endpoint`",
    )
    floating_router_id: int | None = setting(
        values.whole_number(1, 255),
        None,
        "Its VRRP router id, which must be unique on the segment.",
        otherwise="from the address's last byte",
    )
    ipvs_address: str | None = setting(
        kinds.VIRTUAL_ADDRESS,
        None,
        "For `ipvs`: the virtual address, which no packet leaves a node for.",
        otherwise="`169.254.97.2`, or `fd00:103:97::2`",
    )
    ipvs_name: str | None = setting(
        kinds.DNS_NAME,
        None,
        "For `ipvs`: a name for that address, such as `apiserver.cluster.local`. It is kept in `/etc/hosts`.",
    )


@dataclass(frozen=True)
class Etcd:
    """Where etcd runs"""

    etcd_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group on which [etcd](../configure/etcd.md) runs apart from the masters, or `none`.",
        otherwise="`etcd`, unless that is the masters",
    )
    etcd_endpoints: tuple[str, ...] = setting(
        kinds.ETCD_ENDPOINTS, [], "The addresses of an etcd that someone else runs."
    )
    etcd_ca: str | None = setting(sources.CERTIFICATES, None, "That etcd's CA.")
    etcd_cert: str | None = setting(
        sources.CERTIFICATES, None, "The API servers' client certificate for it.", otherwise="what each master has"
    )
    etcd_key: str | None = setting(values.PEM, None, "That certificate's key. Keep it in a vault.", secret=True)
