"""The address that floats between the masters, as one of them sees it."""

from ..host import disk, process
from ..network import netlink
from ..shared import layout


def is_held() -> bool:
    words = (disk.read(layout.API_ADDRESS_CONFIG) or "").split()
    return bool(words) and any(f"{own.ip}/{own.prefix}" in words for own in netlink.addresses())


def hand_over() -> None:
    """keepalived tells the others as it stops, and does not take the address back when it starts."""
    if is_held():
        process.run("systemctl", "try-restart", layout.API_ADDRESS_UNIT)
