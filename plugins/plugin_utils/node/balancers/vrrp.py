"""What a host needs to share a floating address with others on its segment."""

import ipaddress
from collections.abc import Iterable

from ....module_utils.shared.state import Address, HostState
from ...base.problems import Invalid, some
from ...formats import kinds
from ...settings.table import Settings

_GROUPS = {4: "224.0.0.18", 6: "ff02::12"}


def instance(address: str, device: str, settings: Settings, interval: float = 1) -> dict[str, object]:
    """The body of keepalived's vrrp_instance."""
    return {
        # One that comes back does not cut connections to take the address again.
        "state": "BACKUP",
        "nopreempt": None,
        "interface": device,
        "virtual_router_id": settings.floating_router_id or ipaddress.ip_address(address).packed[-1] or 255,
        "advert_int": interval,
        "virtual_ipaddress": {str(ipaddress.ip_network(address)): None},
    }


def device_for(address: str | None, addresses: Iterable[Address], *, needed: bool) -> str | None:
    """The interface on which the address floats, or None where a lone balancer has it for good, or by NAT."""
    # A floating address comes as a single one.
    lasting = [own for own in addresses if own.prefix != (128 if ":" in own.ip else 32)]
    near = [
        own
        for own in lasting
        if address and ipaddress.ip_address(address) in ipaddress.ip_network(f"{own.ip}/{own.prefix}", strict=False)
    ]
    if near and address not in [own.ip for own in near]:
        return near[0].device
    if needed:
        networks = [f"{own.ip}/{own.prefix}" for own in lasting]
        trouble = "is its own" if near else f"is on none of its networks ({some(networks)})"
        raise Invalid(f"the floating address {address} {trouble}. Choose a free one on its segment.")
    return None


def openings(address: str, state: HostState) -> tuple[list[str], list[str]]:
    """What firewalld opens in a zone, and what ufw opens everywhere."""
    of_zone = ["vrrp"] if state.firewall == "firewalld" else []
    everywhere = [f"group {_GROUPS[kinds.family(address)]}"] if state.firewall == "ufw" else []
    return of_zone, everywhere
