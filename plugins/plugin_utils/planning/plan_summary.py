"""The plan as a person reads it."""

from collections import Counter

from ..base.problems import some
from .plan import Plan


def summary(plan: Plan) -> list[str]:
    """A line for each host that changes."""
    lines = []
    active = [host_plan for host_plan in plan.hosts.values() if host_plan.verb != "keep"]
    width = max((len(host_plan.node.host) for host_plan in active), default=0)
    for host_plan in active:
        node, changes = host_plan.node, host_plan.all_changes
        counts = Counter(change.verb for change in changes)
        nouns = {"install": ("binary", "binaries"), "add image": ("image", "images"), "write": ("file", "files")}
        parts = [f"{counts[verb]} {noun[counts[verb] > 1]}" for verb, noun in nouns.items() if counts[verb]]
        if host_plan.verb in ("update", "upgrade", "maintain"):
            parts += [str(change) for change in changes if change.verb not in nouns]
        role = "master" if node.master else "worker" if node.is_node else "etcd"
        lines.append(f"{node.host:<{width}}  {host_plan.verb:<6} {role} {node.name} at {node.ip} - {', '.join(parts)}")
    lines += [f"{host}  load balancer - {', '.join(map(str, due))}" for host, due in plan.balancer_changes.items()]
    if shared := [str(change) for step in plan.cluster_changes.values() for change in step]:
        lines.append(f"In the cluster - {some(shared, 12)}")
    kept = len(plan.hosts) - len(active)
    closing = [*[f"{kept} of {len(plan.hosts)} hosts need no change."] * bool(kept), *plan.notes]
    return lines + [" ".join(closing)] * bool(closing)
