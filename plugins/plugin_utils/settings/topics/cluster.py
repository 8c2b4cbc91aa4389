"""The settings that give a cluster its shape: its hosts, addresses, network, endpoint and etcd."""

from dataclasses import dataclass
from typing import Any

from ....module_utils.shared.networks import NETWORKS
from ....module_utils.shared.version import Version
from ...formats import kinds, sources, values
from .entry import setting


@dataclass(frozen=True)
class Cluster:
    """Cluster and inventory"""

    version: Version | None = setting(
        kinds.KUBERNETES_VERSION,
        None,
        "The Kubernetes version to install or upgrade to, written `1.36.4` or `v1.36.4`. It must be 1.31 or later.",
        otherwise="the bundle's version; required if there is no bundle",
    )
    bundle: str | None = setting(
        sources.LOCATION,
        None,
        "The [offline bundle](../configure/offline.md) for an air-gapped install. It is a directory or an archive, on"
        " the controller or at a URL.",
        otherwise="none, so files are downloaded",
        secret=True,
    )
    cluster_name: str = setting(
        kinds.CLUSTER_NAME, "kubernetes", "The name of the cluster in kubeadm's configuration and in kubeconfigs."
    )
    masters_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group that lists the masters (the control-plane nodes).",
        otherwise="`masters`, or else `kube_control_plane`",
        per_host=True,
    )
    nodes_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group that lists the hosts that run workloads.",
        otherwise="`nodes`, or else `kube_node`",
        per_host=True,
    )
    load_balancers_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group that lists the dedicated load balancer hosts. With `none`, Slipway uses no such group.",
        otherwise="`load_balancers`",
    )
    host_settings: dict[str, Any] = setting(
        values.MAPPING,
        {},
        "Per-host settings, keyed by inventory name, as in `{w1: {slipway_swap: keep}}`. They take precedence over"
        " the host's own variables.",
        per_host=True,
    )
    kubeconfig_file: str | None = setting(
        values.PATH, None, "The path on the controller to which Slipway writes an admin kubeconfig."
    )


@dataclass(frozen=True)
class Addresses:
    """Addresses and DNS"""

    pod_cidr: tuple[kinds.CIDR, ...] = setting(
        kinds.CIDRS, "10.244.0.0/16", "The address range for pods. For dual-stack, give one IPv4 and one IPv6 range."
    )
    service_cidr: tuple[kinds.CIDR, ...] = setting(
        kinds.CIDRS, "10.96.0.0/12", "The address range for Services. For dual-stack, give one IPv4 and one IPv6 range."
    )
    node_prefix: int = setting(
        values.whole_number(8, 30), 24, "The prefix length of each node's share of the IPv4 pod CIDR."
    )
    node_prefix_ipv6: int = setting(
        values.whole_number(32, 126), 64, "The prefix length of each node's share of the IPv6 pod CIDR."
    )
    dns_domain: str = setting(
        kinds.DNS_NAME, "cluster.local", "The cluster's DNS domain, in which Services get their names."
    )
    coredns: bool = setting(
        values.BOOLEAN,
        True,
        "Whether Slipway installs and upgrades CoreDNS. With `false`, you provide the cluster's DNS.",
    )
    corefile: str | None = setting(
        values.CONFIGURATION,
        None,
        "The complete text of CoreDNS's Corefile.",
        otherwise="kubeadm's Corefile; a running cluster keeps its own",
    )


@dataclass(frozen=True)
class PodNetwork:
    """Pod network (CNI)"""

    cni: str | None = setting(
        values.one_of(*NETWORKS),
        None,
        "The pod network (CNI plugin) to install.",
        otherwise="the bundle's pod network, or else `calico`",
    )
    cni_source: str | None = setting(
        values.PATH,
        None,
        "The path on the controller of your own copy of the pod network's upstream manifest or chart.",
        otherwise="the bundle's copy, or else a download",
    )
    cni_mtu: int | None = setting(
        values.whole_number(576, 65535), None, "The MTU of the pods' network interfaces.", otherwise="automatic"
    )
    cni_interface: str | None = setting(
        values.TEXT,
        None,
        "The interface that carries pod traffic between nodes. Give a regular expression for the interface's name, or"
        " an address that is reached through the interface.",
        otherwise="the interface that has the node's address",
    )
    cni_encapsulation: str | None = setting(
        values.one_of("vxlan", "ipip", "none"),
        None,
        "How pod traffic is encapsulated between nodes.",
        otherwise="`vxlan` (`none` for `routed`); a running Calico cluster keeps its own encapsulation",
    )
    cilium_values: dict[str, Any] = setting(values.CHART_VALUES, {}, "Extra values for Cilium's Helm chart.")
    kube_proxy_mode: str | None = setting(
        values.one_of("iptables", "ipvs", "nftables", "none"),
        None,
        "The mode in which kube-proxy implements Services. With `none`, kube-proxy is not installed, and Cilium or"
        " a pod network that you install must replace it.",
        otherwise="`iptables`",
    )


@dataclass(frozen=True)
class Endpoint:
    """API endpoint and load balancer"""

    api_balancer: str = setting(
        values.one_of("haproxy", "ipvs", "external"),
        "haproxy",
        "The [load balancer](../configure/load-balancers.md) through which nodes reach the API servers. `haproxy` and"
        " `ipvs` run on each node. `external` is one load balancer for all nodes.",
    )
    api_endpoint: kinds.Endpoint | None = setting(
        kinds.ENDPOINT,
        None,
        "The API endpoint when `slipway_api_balancer` is `external`. Give the address of your own load balancer, or"
        " the address at which the hosts in `load_balancers` serve.",
        otherwise="the address of the host in `load_balancers`, if there is only one",
    )
    floating_address: str | None = setting(
        kinds.ADDRESS,
        None,
        "A [floating address](../configure/floating-address.md) (VIP) for clients, which moves between the masters."
        " With `external`, it moves between the hosts in `load_balancers`; set it there when `slipway_api_endpoint`"
        " is a DNS name.",
        otherwise="none, or with `external` the address in `slipway_api_endpoint`",
    )
    floating_router_id: int | None = setting(
        values.whole_number(1, 255),
        None,
        "The VRRP router ID of the floating address. It must be unique on the network segment.",
        otherwise="derived from the floating address's last byte",
    )
    ipvs_address: str | None = setting(
        kinds.VIRTUAL_ADDRESS,
        None,
        "The virtual IP of the API when `slipway_api_balancer` is `ipvs`. The address is local to each node.",
        otherwise="`169.254.97.2`, or `fd00:103:97::2` for IPv6",
    )
    ipvs_name: str | None = setting(
        kinds.DNS_NAME,
        None,
        "A DNS name for `slipway_ipvs_address`, such as `apiserver.cluster.local`. Slipway keeps the name in each"
        " node's `/etc/hosts`.",
    )


@dataclass(frozen=True)
class Etcd:
    """External etcd"""

    etcd_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group that lists the [dedicated etcd hosts](../configure/etcd.md#dedicated-etcd-hosts). With"
        " `none`, Slipway uses no such group.",
        otherwise="`etcd`, unless that group's hosts are the masters",
    )
    etcd_endpoints: tuple[str, ...] = setting(
        kinds.ETCD_ENDPOINTS,
        [],
        "The client URLs of an [unmanaged external etcd](../configure/etcd.md#unmanaged-external-etcd), which"
        " somebody else runs.",
    )
    etcd_ca: str | None = setting(sources.CERTIFICATES, None, "The CA certificate of the unmanaged external etcd.")
    etcd_cert: str | None = setting(
        sources.CERTIFICATES,
        None,
        "The client certificate with which the API servers connect to the unmanaged external etcd.",
        otherwise="the certificate that each master already has",
    )
    etcd_key: str | None = setting(
        values.PEM, None, "The private key of `slipway_etcd_cert`. Keep it in a vault.", secret=True
    )
