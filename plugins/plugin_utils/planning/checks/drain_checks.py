"""What a drain would wait for in vain, and what it would destroy."""

from collections.abc import Collection, Iterable

from ...base.problems import Finding, some, warning
from ...model.observed import Observed

_MOST_NAMES = 50


def check(observed: Observed, draining: Collection[str]) -> Iterable[Finding]:
    yield from _check_budgets(observed, draining)
    yield from check_pods(observed, draining)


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


def _check_budgets(observed: Observed, draining: Collection[str]) -> Iterable[Finding]:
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
