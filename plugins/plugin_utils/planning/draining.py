"""Who is drained, who may be out of service together, and what a drain would wait for in vain or destroy."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ..base.changes import Change
from ..base.problems import Finding, some, warning
from ..model.observed import Observed

_ZONE = "topology.kubernetes.io/zone"
_MOST_NAMES = 50


def is_possible(observed: Observed) -> bool:
    """On a cluster of one node the pods have nowhere to go."""
    return len(observed.live.nodes if observed.live else observed.nodes) > 1


def is_cordoned(observed: Observed, name: str) -> bool:
    """By Slipway, in a run that was interrupted."""
    return bool(observed.live and name in observed.live.nodes and observed.live.nodes[name].drained)


def changes(observed: Observed, name: str, *, drains: bool) -> dict[str, list[Change]]:
    node = observed.live.nodes.get(name) if observed.live else None
    is_ours = is_cordoned(observed, name)
    is_users_cordon = bool(node and node.marks["spec"].get("unschedulable")) and not is_ours
    uncordons = is_ours or (drains and not is_users_cordon)
    return {
        "drain": [Change("drain", name)] if drains else [],
        "uncordon": [Change("uncordon", name)] if uncordons else [],
    }


def batches(observed: Observed, workers: Sequence[str]) -> list[list[str]]:
    """The workers in batches of their slipway_batch. No batch spans two zones, or two values of that setting."""
    live = observed.live.nodes if observed.live else {}
    alike: dict[tuple[str, str], list[str]] = {}
    for host in workers:
        node = live.get(observed.nodes[host].name)
        labels = node.marks["metadata"].get("labels", {}) if node else {}
        alike.setdefault((observed.spec.settings[host].batch, labels.get(_ZONE, "")), []).append(host)
    counts = Counter(observed.spec.settings[host].batch for host in workers)
    made = []
    for (batch, _), hosts in alike.items():
        size = max(1, counts[batch] * int(batch[:-1]) // 100) if batch.endswith("%") else int(batch)
        made += [hosts[first : first + size] for first in range(0, len(hosts), size)]
    return made


def check_pods(observed: Observed, draining: Collection[str]) -> Iterable[Finding]:
    live = observed.live
    for name in draining:
        if not (live and name in live.fragile_pods and name in live.nodes):
            continue
        pods = live.fragile_pods[name]
        if lost := pods["without_controller"]:
            text = f"no controller would bring back {some(lost, _MOST_NAMES)}, which its drain deletes."
            # Those of a dead node are gone already.
            if observed.spec.common.force_drain or not live.nodes[name].ready:
                yield warning(name, text)
            else:
                yield Finding(name, f"{text} Move or delete that yourself, or set slipway_force_drain.")
        if emptied := pods["with_empty_dir"]:
            yield warning(name, f"its drain deletes what {some(emptied, _MOST_NAMES)} keeps in an emptyDir.")


def check(observed: Observed, draining: Collection[str]) -> Iterable[Finding]:
    live = observed.live
    # Pods that an interrupted drain moved may be waiting for that very node.
    resumed = bool(live and any(node.drained for node in live.nodes.values()))
    for budget in live.budgets if live else ():
        if nodes := [name for name in budget["nodes"] if name in draining]:
            text = (
                f"The disruption budget {budget['name']} would block the drain of {some(nodes)}: it needs"
                f" {budget['desiredHealthy']} healthy pods, and has {budget['currentHealthy']} of"
                f" {budget['expectedPods']}."
            )
            passes = resumed and budget["desiredHealthy"] < budget["expectedPods"]
            if observed.spec.common.force_drain or passes:
                yield warning(None, text)
            else:
                yield Finding(None, f"{text} Add a replica, loosen the budget, or set slipway_force_drain.")
    yield from check_pods(observed, draining)
