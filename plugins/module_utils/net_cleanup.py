"""Taking Kubernetes' rules, routes and links out of the kernel. Policies and all other rules stay."""

from __future__ import annotations

import re

from . import routed_agent
from .process import attempt, run

_CHAINS = {"": ("KUBE-",), "routed": ("SLIPWAY-",), "calico": ("cali-",), "flannel": ("FLANNEL-",)}
_LINKS = {"": ("kube-ipvs0",), "calico": ("vxlan.calico",), "flannel": ("flannel.1", "cni0")}
_ROUTE_PROTOCOLS = {"routed": routed_agent.ROUTE_PROTOCOL, "calico": "bird"}


def _target(rule: str) -> str:
    """The chain that a rule ends by jumping to. Its last word alone may be a comment or a log prefix."""
    found = re.search(r"(?:^| )-[jg] (\S+)\s*$", rule)
    return found.group(1) if found else ""


def undoing(saved: str, prefixes: tuple[str, ...]) -> str:
    """From iptables-save's output, the input for `iptables-restore --noflush` that removes these chains."""
    script = []
    for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT", saved, re.MULTILINE | re.DOTALL):
        chains = [name for name in re.findall(r"^:(\S+)", body, re.MULTILINE) if name.startswith(prefixes)]
        rules = [line.split(" ", 2) for line in body.splitlines() if line.startswith("-A ")]
        jumps = [
            f"-D {chain} {rule}"
            for _, chain, rule in (each for each in rules if len(each) == 3)
            if chain not in chains and (_target(rule) in chains or ("cali-" in prefixes and '--comment "cali:' in rule))
        ]
        if chains:
            script += [
                f"*{table}",
                *jumps,
                *(f"-F {name}" for name in chains),
                *(f"-X {name}" for name in chains),
                "COMMIT",
            ]
    return "".join(f"{line}\n" for line in script)


def clean(cni: str) -> None:
    prefixes = _CHAINS[""] + _CHAINS.get(cni, ())
    # kube-proxy brings its own iptables, and may have chosen the other backend.
    for tool in (f"{family}{backend}" for family in ("iptables", "ip6tables") for backend in ("", "-nft", "-legacy")):
        if script := undoing(attempt(f"{tool}-save").stdout, prefixes):
            run(f"{tool}-restore", "--wait", "--noflush", stdin=script)
    for family in ("ip", "ip6"):
        attempt("nft", "delete", "table", family, "kube-proxy")
    for link in _LINKS[""] + _LINKS.get(cni, ()):
        attempt("ip", "link", "delete", link)
    if cni in _ROUTE_PROTOCOLS:
        for family in ("-4", "-6"):
            attempt("ip", family, "route", "flush", "proto", _ROUTE_PROTOCOLS[cni])
