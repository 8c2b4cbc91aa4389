"""Whether a host can carry the pod network."""

import re
from collections.abc import Iterable

from ....module_utils.shared import layout, networks
from ....module_utils.shared.version import Version
from ...base.problems import Finding, some, warning
from ...cni import flannel, upstream_cni
from ...formats import kinds
from ...model.observed import Observed
from ...node.context import NodeContext
from ...settings.table import Settings
from .. import fixed_settings

_NFTABLES_KERNEL = (5, 13)
_VXLAN_OVER_IPV6 = 70


def listens(cni: str, settings: Settings) -> list[int]:
    between_nodes = [int(port.split("/")[0]) for port in upstream_cni.openings(cni, settings) if port.endswith("/tcp")]
    return sorted({*networks.NETWORKS[cni].listens, *between_nodes})


def _is_too_old(release: str, least: tuple[int, int]) -> bool:
    return (Version.find(release) or least) < least


def kernel_complaints(cni: str, release: str) -> Iterable[str]:
    network = networks.NETWORKS[cni]
    rhel = re.match(r"4\.18\.0-(\d+)\..*el8", release)
    if _is_too_old(release, network.kernel) and not (rhel and int(rhel[1]) >= network.rhel_8_build):
        yield (
            f"slipway_cni {cni} needs Linux {network.kernel[0]}.{network.kernel[1]} or later, or RHEL 8.10's 4.18, but"
            f" the kernel is {release}. Upgrade it, or choose another slipway_cni."
        )


def check_before_upgrade(observed: Observed) -> Iterable[Finding]:
    """Drains would move pods to where they have no network. An upgrade that has begun must be able to end."""
    if observed.live and observed.live.network_errors:
        has_begun = any(state.upgrading for state in observed.states.values())
        text = f"The pod network is unhealthy: {some(observed.live.network_errors, 10)}. Repair that first."
        yield Finding(None, text, fatal=not has_begun)


def check(context: NodeContext) -> Iterable[Finding]:
    host = context.node.host
    state = context.state
    cni = context.cluster.artifacts.cni
    others = [name for name in state.cni_configs if name not in networks.NETWORKS[cni].cni_files]
    if cni != "none" and others and "cni" in fixed_settings.still_open(state):
        yield Finding(
            host,
            f"slipway_cni is {cni}, and {layout.CNI_CONFIG_DIR} holds {some(others)}, of another network. Name the one"
            " that runs, or none.",
        )
    # A node that serves has shown that it can.
    yield from (Finding(host, text, fatal=not state.joined) for text in kernel_complaints(cni, state.kernel))
    if context.settings.kube_proxy_mode == "nftables" and _is_too_old(state.kernel, _NFTABLES_KERNEL):
        yield Finding(
            host,
            f"slipway_kube_proxy_mode nftables needs Linux 5.13 or later, but the kernel is {state.kernel}. Upgrade"
            " it, or choose iptables.",
            fatal=not state.joined,
        )
    if cni == "calico" and state.has_old_cpu:
        yield Finding(
            host,
            "slipway_cni calico needs a CPU of the level x86-64-v2, and this one is older. Give the VM a newer CPU"
            " type, such as host, or choose another slipway_cni.",
            fatal=not state.joined,
        )
    if cni == "calico" and state.firewall == "firewalld" and not state.joined:
        yield warning(
            host,
            "firewalld is on, which Calico's makers advise against, for its rules may override Calico's. If pods are"
            " cut off, turn it off and guard the host with Calico's host endpoints.",
        )
    devices = [address.device for ip in context.node.ips if (address := state.address(ip))]
    if cni == "flannel" and len(set(devices)) > 1 and not context.settings.cni_interface:
        yield Finding(
            host,
            f"its addresses {' and '.join(context.node.ips)} are on {' and '.join(devices)}, and Flannel uses one"
            " interface. Choose others in slipway_node_ip, or name it in slipway_cni_interface.",
        )


def mtu_needs_settling(cni: str, settings: Settings) -> bool:
    has_ipv6 = any(cidr.version == 6 for cidr in settings.pod_cidr)
    return cni == "flannel" and has_ipv6 and flannel.encapsulation(settings) == "vxlan" and not settings.cni_mtu


def _mtu_of_host(observed: Observed, host: str) -> int | None:
    pattern = observed.spec.common.cni_interface
    state = observed.states[host]
    if pattern and not kinds.as_ip(pattern):
        carriers = [address for address in state.addresses if re.search(pattern, address.device)]
    else:
        carriers = [address for address in state.addresses if address.ip in observed.nodes[host].ips]
    mtus = [address.mtu - _VXLAN_OVER_IPV6 for address in carriers]
    return max(min(mtus), upstream_cni.IPV6_MTU) if mtus else None


def mtu_of_cluster(observed: Observed) -> int | None:
    """By the masters, which every run sees, whatever its --limit."""
    mtus = (_mtu_of_host(observed, host) for host in observed.spec.roster.masters if host in observed.states)
    return min(filter(None, mtus), default=None)


def check_mtu(observed: Observed, mtu: int) -> Iterable[Finding]:
    for host in observed.in_play:
        if (own := _mtu_of_host(observed, host)) and own < mtu:
            text = f"its pods' packets can have {own} bytes, and the masters' {mtu}. Set slipway_cni_mtu to {own}."
            yield Finding(host, text, fatal=not observed.states[host].joined)
