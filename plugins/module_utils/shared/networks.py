"""What each pod network is on a host and in the cluster. Shared by the controller and the hosts."""

from __future__ import annotations

from dataclasses import dataclass

_KUBERNETES_POLICIES = "/apis/networking.k8s.io/v1/namespaces/kube-system/networkpolicies"
_CALICO = "/apis/crd.projectcalico.org/v1"
_CILIUM = "/apis/cilium.io/v2"
# The reference plugins name the host's end of a pod's link so.
_VETH = "veth????????"
_CNI_MTU = r'"mtu": *([1-9]\d*)'


@dataclass(frozen=True)
class Network:
    # Where upstream publishes it, and whether helm must render that first.
    manifest_url: str = ""
    is_chart: bool = False
    # The settings that it has no use for.
    unused_settings: tuple[str, ...] = ("cilium_values",)
    # Label selectors: of the DaemonSet that runs on each node, and of the Deployment that serves it.
    agent: str = ""
    controller: str = ""
    # API paths of the policies that may shut hosts out of kube-system's pods, and out of each other.
    pod_policies: tuple[str, ...] = ()
    host_policies: tuple[str, ...] = ()

    # TCP ports that it takes on every node.
    listens: tuple[int, ...] = ()
    # The least kernel, and the least build of RHEL 8's 4.18 that has what it needs.
    kernel: tuple[int, int] = (0, 0)
    rhel_8_build: int = 0
    # Binaries without which a reset cannot remove all its rules.
    tools: tuple[str, ...] = ()

    # Its name in its CNI configuration, and its files in the folders of configurations and of plugins.
    cni_name: str = ""
    cni_files: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    # The plugin that cannot take a pod down without the API or its agent.
    dependent_plugin: str = ""
    folders: tuple[str, ...] = ()
    # Patterns of its own links, and of those that it uses but others may have too.
    links: tuple[str, ...] = ()
    shared_links: tuple[str, ...] = ()
    # The pattern of the host's end of a pod's link.
    pod_link: str = ""
    # What has the MTU that a new pod gets: the first of these files in which its pattern finds one, or else a link.
    mtu_sources: tuple[tuple[str, str], ...] = ()
    mtu_link: str = ""
    # How the names of its iptables chains and ipsets begin.
    chains: tuple[str, ...] = ()
    ipsets: tuple[str, ...] = ()
    nft_tables: tuple[str, ...] = ()
    # The protocols of routes that only it makes, and of those that are its own only inside the pod CIDR.
    route_protocols: tuple[str, ...] = ()
    shared_route_protocols: tuple[str, ...] = ()


NETWORKS = {
    "calico": Network(
        manifest_url="https://raw.githubusercontent.com/projectcalico/calico/v{version}/manifests/calico.yaml",
        agent="k8s-app=calico-node",
        controller="k8s-app=calico-kube-controllers",
        pod_policies=(
            _KUBERNETES_POLICIES,
            f"{_CALICO}/namespaces/kube-system/networkpolicies",
            f"{_CALICO}/globalnetworkpolicies",
            "/apis/policy.networking.k8s.io/v1alpha2/clusternetworkpolicies",
        ),
        host_policies=(f"{_CALICO}/hostendpoints",),
        listens=(9099,),
        kernel=(5, 10),
        tools=("ipset", "nft"),
        cni_name="k8s-pod-network",
        cni_files=("10-calico.conflist", "calico-kubeconfig"),
        plugins=("calico", "calico-ipam"),
        dependent_plugin="calico",
        folders=("/var/lib/calico", "/run/calico", "/run/nodeagent", "/var/log/calico"),
        links=("cali???????????", "vxlan.calico", "vxlan-v6.calico", "wireguard.cali", "wg-v6.cali"),
        shared_links=("tunl0",),
        pod_link="cali???????????",
        mtu_sources=(("/etc/cni/net.d/10-calico.conflist", _CNI_MTU), ("/var/lib/calico/mtu", r"(\d+)")),
        chains=("cali-",),
        ipsets=("cali4", "cali6"),
        nft_tables=("ip calico", "ip6 calico", "arp calico-arp"),
        route_protocols=("80",),
        shared_route_protocols=("bird",),
    ),
    "flannel": Network(
        manifest_url="https://raw.githubusercontent.com/flannel-io/flannel/v{version}/Documentation/kube-flannel.yml",
        agent="app=flannel",
        listens=(8081,),
        cni_name="cbr0",
        cni_files=("10-flannel.conflist",),
        plugins=("flannel",),
        folders=("/run/flannel", "/var/lib/cni/flannel", "/var/lib/cni/networks/cbr0"),
        links=("flannel.1", "flannel-v6.1", "flannel.ipip", "cni0"),
        shared_links=(_VETH,),
        pod_link=_VETH,
        mtu_sources=(("/etc/cni/net.d/10-flannel.conflist", _CNI_MTU), ("/run/flannel/subnet.env", r"MTU=(\d+)")),
        chains=("FLANNEL-",),
        nft_tables=("ip flannel-ipv4", "ip6 flannel-ipv6"),
        shared_route_protocols=("boot",),
    ),
    "cilium": Network(
        manifest_url="https://helm.cilium.io/cilium-{version}.tgz",
        is_chart=True,
        unused_settings=(),
        agent="k8s-app=cilium",
        pod_policies=(
            _KUBERNETES_POLICIES,
            f"{_CILIUM}/namespaces/kube-system/ciliumnetworkpolicies",
            f"{_CILIUM}/ciliumclusterwidenetworkpolicies",
        ),
        listens=(4240, 9878, 9879, 9890, 9964),
        kernel=(5, 10),
        rhel_8_build=553,
        cni_name="cilium",
        cni_files=("05-cilium.conflist",),
        plugins=("cilium-cni",),
        dependent_plugin="cilium-cni",
        folders=("/run/cilium",),
        links=("cilium_*", "lxc_health", "lxc????????????"),
        pod_link="lxc????????????",
        mtu_link="cilium_host",
        chains=("CILIUM_", "OLD_CILIUM_"),
        shared_route_protocols=("kernel",),
    ),
    "routed": Network(
        unused_settings=("cni_source", "cni_interface", "cilium_values"),
        cni_name="routed",
        cni_files=("10-slipway-routed.conflist",),
        folders=("/run/slipway-ipam",),
        shared_links=(_VETH,),
        pod_link=_VETH,
        mtu_sources=(("/etc/cni/net.d/10-slipway-routed.conflist", _CNI_MTU),),
        chains=("SLIPWAY-",),
        route_protocols=("83",),
    ),
    "none": Network(unused_settings=("cni_source", "cni_interface", "cni_encapsulation", "cni_mtu", "cilium_values")),
}


def other_version(stored: str, wanted: str) -> str | None:
    """The version that runs, if only an upgrade may replace it. Each record is a version and a fingerprint."""
    running, new = (record.rpartition(" ")[0] for record in (stored, wanted))
    return running if running != new and not {running, new} & {"", "local"} else None
