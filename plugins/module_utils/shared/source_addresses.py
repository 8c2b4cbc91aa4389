"""The addresses from which a host's packets may come."""

import ipaddress
from collections.abc import Sequence

from .state import Address, Route


def of_host(node_ips: Sequence[str], addresses: Sequence[Address], default_routes: Sequence[Route]) -> list[str]:
    """The kernel sends from an interface's first address, which need not be the node's."""
    families = {ipaddress.ip_address(ip).version for ip in node_ips}
    # Single addresses float, or lie on an interface that leads nowhere.
    networks = {
        address: network
        for address in addresses
        if (network := ipaddress.ip_network(f"{address.ip}/{address.prefix}", strict=False)).num_addresses > 1
    }
    devices = {address.device for address in networks if address.ip in node_ips}
    devices = devices or {route["device"] for route in default_routes}
    sources = set(node_ips)
    served: set[object] = set()
    for address, network in networks.items():
        if address.device not in devices or network.version not in families or network in served:
            continue
        # A temporary one is replaced daily, by any other of its network.
        sources.add(str(network) if address.temporary else address.ip)
        # IPv6 has no first address.
        if network.version == 4:
            served.add(network)
    return sorted(sources)
