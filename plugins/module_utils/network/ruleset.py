"""The table of nftables that keeps other machines from the cluster's inner ports.

It only drops. So it holds with no other firewall, and beside ufw or firewalld, which must let a packet pass as well.
"""

import ipaddress
from collections.abc import Iterable

from ..shared import jobs, layout


def _address_set(family: int, sources: Iterable[str]) -> str:
    networks = [ipaddress.ip_network(source) for source in sources if (":" in source) == (family == 6)]
    # nftables refuses elements that overlap.
    elements = ", ".join(map(str, ipaddress.collapse_addresses(networks)))  # type: ignore[type-var]
    listed = f"elements = {{ {elements} }};" if elements else ""
    # With `type`, nft 1.1 makes a set on which an older nft crashes, such as the one in a network agent's image.
    key = "ip saddr" if family == 4 else "ip6 saddr"
    return f"set ipv{family} {{ typeof {key}; flags interval; {listed} }}"


def _match(opening: str) -> str:
    """An opening is a port such as `2379-2380/tcp`, or the number of an IP protocol."""
    ports, _, protocol = opening.partition("/")
    return f"{protocol} dport {ports}" if protocol else f"meta l4proto {ports}"


def _hook(name: str, matches: Iterable[str]) -> str:
    rules = "".join(f"{match} jump admit; " for match in matches)
    return f"chain {name} {{ type filter hook {name} priority -10; policy accept; {rules}}}"


def text(job: jobs.FirewallJob, hosts: Iterable[str]) -> str:
    """The input for `nft --file`, which replaces the old table in one step."""
    sources = [*job["sources"], *hosts]
    admit = (
        "iif lo accept",
        "ct state established,related accept",
        # It came through a Service, or a pod's hostPort.
        "ct status dnat accept",
        "ip saddr @ipv4 accept",
        "ip6 saddr @ipv6 accept",
        "counter drop",
    )
    table = f"table {layout.FIREWALL_TABLE}"
    lines = (
        table,
        f"delete {table}",
        f"{table} {{",
        _address_set(4, sources),
        _address_set(6, sources),
        f"chain admit {{ {'; '.join(admit)}; }}",
        _hook("input", map(_match, job["ports"])),
        _hook("forward", (f"{'ip6' if ':' in cidr else 'ip'} daddr {cidr}" for cidr in job["forwarded"])),
        "}",
    )
    return "\n".join(lines) + "\n"
