"""Leading etcd's connections to its peers' former addresses to their new ones.

A member learns the others' addresses from its data, and only a quorum can change those. This way the members form one
on all that each has stored, so no write that a client saw acknowledged can be lost. A reboot ends it.
"""

from collections.abc import Mapping

from ..host import process
from ..shared import layout

_TABLE = "slipway_moving"
# Marks the routes among the host's.
_PROTOCOL = "84"
# Ahead of kube-proxy's chains.
_HOOK = "type nat hook output priority -110;"


def start(moves: Mapping[str, str], ip: str, device: str) -> None:
    """`moves` has each new address by the old. `ip` is this host's own, which its peer certificate names."""
    family = "ip6" if ":" in ip else "ip"
    rules = (f"{family} daddr {old} tcp dport {layout.ETCD_PEER_PORT} dnat to {new};" for old, new in moves.items())
    table = f"table {family} {_TABLE}"
    lines = (table, f"delete {table}", f"{table} {{", f"chain output {{ {_HOOK} {' '.join(rules)} }}", "}")
    process.run("nft", "--file", "-", stdin="\n".join(lines) + "\n")
    # The kernel chooses a connection's route and source before the rules are read.
    for old in moves:
        process.run("ip", "route", "replace", old, "dev", device, "src", ip, "proto", _PROTOCOL)


def stop() -> None:
    for family, option in (("ip", "-4"), ("ip6", "-6")):
        process.attempt("nft", "delete", "table", family, _TABLE)
        process.attempt("ip", option, "route", "flush", "proto", _PROTOCOL)
