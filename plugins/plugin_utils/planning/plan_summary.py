"""The plan as a person reads it."""

from __future__ import annotations

from collections import Counter

from ..base.problems import some
from .plan import Plan


def summary(plan: Plan) -> list[str]:
    """A line for each host that changes."""
    lines = []
    active = [each for each in plan.hosts.values() if each.verb != "keep"]
    width = max((len(each.node.host) for each in active), default=0)
    for each in active:
        changes = each.all_changes
        counts = Counter(change.verb for change in changes)
        nouns = {"install": ("binary", "binaries"), "add image": ("image", "images"), "write": ("file", "files")}
        parts = [f"{counts[verb]} {noun[counts[verb] > 1]}" for verb, noun in nouns.items() if counts[verb]]
        if each.verb in ("update", "upgrade"):
            parts += [str(change) for change in changes if change.verb not in nouns]
        part = "master" if each.node.master else "worker"
        lines.append(
            f"{each.node.host:<{width}}  {each.verb:<6} {part} {each.node.name} at {each.node.ip} - {', '.join(parts)}"
        )
    lines += [f"{host}  load balancer - {', '.join(map(str, found))}" for host, found in plan.balancer_changes.items()]
    if shared := [str(change) for found in plan.cluster_changes.values() for change in found]:
        lines.append(f"In the cluster - {some(shared, 12)}")
    if kept := len(plan.hosts) - len(active):
        lines.append(f"{kept} of {len(plan.hosts)} hosts need no change.")
    return lines
