"""Whether the pod and service CIDRs fit each other, the nodes, and the network that they are on."""

import ipaddress
from collections.abc import Iterable, Mapping

from ...module_utils.shared.state import HostState
from ..base.problems import Finding, warning
from ..formats.kinds import CIDR
from ..settings.table import PREFIX, Settings
from .identity import Node


def node_prefix(settings: Settings, pods: CIDR) -> int:
    return settings.node_prefix if pods.version == 4 else settings.node_prefix_ipv6


def joined(cidrs: Iterable[CIDR]) -> str:
    return ",".join(map(str, cidrs))


def complaints(settings: Settings, node_count: int, prefix: str = PREFIX) -> Iterable[str]:
    pod = f"{prefix}pod_cidr"
    service = f"{prefix}service_cidr"
    if [cidr.version for cidr in settings.pod_cidr] != [cidr.version for cidr in settings.service_cidr]:
        yield (
            f"{pod} {joined(settings.pod_cidr)} and {service} {joined(settings.service_cidr)} differ in their IP"
            " families. Give both the same families, in the same order."
        )
    for services in settings.service_cidr:
        if services.num_addresses < 16:
            longest = services.max_prefixlen - 4
            yield f"{service} {services} is too small: DNS takes the tenth address. Use /{longest} or larger."
        elif services.max_prefixlen - services.prefixlen > 20:
            shortest = services.max_prefixlen - 20
            yield f"{service} {services} is too large for the API server. Use /{shortest} or smaller."
    for pods in settings.pod_cidr:
        mask = node_prefix(settings, pods)
        name = f"{prefix}node_prefix{'' if pods.version == 4 else '_ipv6'}"
        room = 2 ** (mask - pods.prefixlen) if mask >= pods.prefixlen else 0
        if room < node_count:
            yield (
                f"{pod} {pods} is too small: with a /{mask} for each, it holds {room} nodes, and there are"
                f" {node_count}. Choose a larger CIDR, or a larger {name}."
            )
        elif pods.num_addresses < 16:
            yield f"{pod} {pods} is too small for kubeadm. Use /{pods.max_prefixlen - 4} or larger."
        elif mask - pods.prefixlen > 16:
            yield (
                f"{pod} {pods} has more than 65,536 shares of /{mask}, which Kubernetes refuses. Choose a smaller"
                f" CIDR, or a smaller {name}."
            )
        for services in settings.service_cidr:
            if pods.overlaps(services):
                yield f"{pod} {pods} overlaps {service} {services}. Choose CIDRs that lie apart."


def address_complaints(settings: Settings) -> Iterable[str]:
    """The check of addresses for the public modules, which know a node only by its options."""
    for ip in map(ipaddress.ip_address, settings.node_ip or ()):
        if ip.version not in [cidr.version for cidr in settings.service_cidr]:
            yield f"node_ip {ip} is IPv{ip.version}, but service_cidr has no such CIDR. Make them agree."
        for noun, cidrs in (("pod", settings.pod_cidr), ("service", settings.service_cidr)):
            for cidr in (cidr for cidr in cidrs if ip in cidr):
                yield f"node_ip {ip} lies inside {noun}_cidr {cidr}. Choose another {noun} CIDR."


def segment(state: HostState, ip: str) -> CIDR:
    address = state.address(ip)
    return ipaddress.ip_network(f"{ip}/{address.prefix}" if address else ip, strict=False)


def check_node(settings: Settings, node: Node, state: HostState) -> Iterable[Finding]:
    for noun, cidrs in (("pod", settings.pod_cidr), ("service", settings.service_cidr)):
        for cidr, ip in ((cidr, ip) for cidr in cidrs for ip in node.ips):
            name = f"{PREFIX}{noun}_cidr {cidr}"
            if ipaddress.ip_address(ip) in cidr:
                yield Finding(node.host, f"slipway_node_ip {ip} lies inside {name}. Choose another {noun} CIDR.")
            elif segment(state, ip).overlaps(cidr):
                text = f"its network {segment(state, ip)} overlaps {name}. Machines in that CIDR will be out of reach."
                yield warning(node.host, text)


def check_one_segment(
    nodes: list[Node], states: Mapping[str, HostState], other_ips: Iterable[str]
) -> Iterable[Finding]:
    """The `routed` network uses each node as a gateway, so all must be neighbours."""
    addresses = [ipaddress.ip_address(ip) for ip in (*other_ips, *(ip for node in nodes for ip in node.ips))]
    for family in {address.version for address in addresses}:
        segments = {
            node.host: segment(states[node.host], ip)
            for node in nodes
            for ip in node.ips
            if ipaddress.ip_address(ip).version == family
        }
        outsiders = {
            cidr: [address for address in addresses if address.version == family and address not in cidr]
            for cidr in set(segments.values())
        }
        for host, own in segments.items():
            if outsiders[own]:
                yield Finding(
                    host,
                    f"slipway_cni routed needs all nodes on one network segment, but {outsiders[own][0]} is outside"
                    f" {own}. Choose another slipway_cni, or set slipway_node_ip to addresses on a shared segment.",
                )
