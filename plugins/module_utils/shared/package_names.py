"""The distributions' packages that hold the tools which a host needs."""

from collections.abc import Iterable

# Each binary that a host may need, and the package that has it on Debian and Ubuntu.
PACKAGES = {
    "ip": "iproute2",
    "mount": "mount",
    "losetup": "mount",
    "nsenter": "util-linux",
    "nft": "nftables",
    **{name: name for name in ("iptables", "conntrack", "ipset", "ipvsadm", "podman", "haproxy", "keepalived", "age")},
}
_RENAMED = {
    "dnf": {"iproute2": "iproute", "mount": "util-linux", "conntrack": "conntrack-tools"},
    "zypper": {"mount": "util-linux", "conntrack": "conntrack-tools"},
}


def packages_for(tools: Iterable[str], package_manager: str) -> list[str]:
    renamed = _RENAMED.get(package_manager, {})
    return list(dict.fromkeys(renamed.get(PACKAGES[tool], PACKAGES[tool]) for tool in tools))
