"""The hosts of `load_balancers`, and telling other hosts' balancers and firewalls which masters there are."""

from collections.abc import Sequence
from functools import partial

from ...module_utils.shared import calls, layout
from ...module_utils.steps import preparing
from ..base.changes import Change
from ..base.files import Service
from ..node import firewall, system
from ..node.balancers import load_balancers
from ..planning.plan import Inputs, Plan
from ..planning.turn import Step, Turn
from ..tasks import calling, run_store
from ..tasks.results import Result
from ..tasks.task import Task

KEEPS_OLD_MASTERS = "it is unreachable, so its balancer keeps the old masters. Run site.yml when it is back."
_TITLES = {
    "system": "Install the packages, and open the firewall",
    "haproxy": "Run HAProxy",
    "floating": "Share the floating address",
}


def one_at_a_time(title: str, plan: Plan, inputs: Inputs) -> list[Turn]:
    turns = []
    for host in plan.balancer_changes:
        due = plan.balancers[host].differences(inputs.states[host])
        steps = [Step(_TITLES[part], partial(_set_up, part), changes=due.get(part, [])) for part in _TITLES]
        turns.append(Turn(title, [host], steps))
    return turns


def _set_up(part: str, task: Task) -> calls.Done:
    balancer = task.stored(run_store.PLAN).balancers[task.host]
    if part == "system":
        return task.change(preparing.take_steps, [system.step(balancer.system, task.settings)])
    return task.change(preparing.take_steps, [balancer.services[part].step(task.settings.timeout)])


def following(title: str, peers: firewall.Peers, masters: Sequence[str] = (), on: str | None = None) -> Step:
    """A step that gives a host's firewall these peers, and its balancer these masters if any are given."""
    return Step(title, partial(_follow, peers, tuple(masters)), on=on, runs_in_check=True)


def _follow(peers: firewall.Peers, masters: tuple[str, ...], task: Task) -> Result:
    # A load balancer need not see the cluster's variables.
    settings = task.stored(run_store.SPEC).settings[task.host]
    services = [Service(layout.FIREWALL_UNIT, (firewall.peers_file(peers),))]
    if masters:
        services += load_balancers.backend_configs(masters, settings)
    specs = [service.step(settings.timeout)["service"] for service in services]
    try:
        before = task.call(
            preparing.follow_masters, calls.Backends(services=specs, check=task.checking, timeout=settings.timeout)
        )
    except calling.Unreachable:
        if task.has_answered:
            raise
        task.warn(f"{task.host}: {KEEPS_OLD_MASTERS}")
        return {}
    changes = []
    for service in services:
        for file in (file for file in service.files if file.path in before):
            changes += [Change("write", file.path, before[file.path], file.content), Change("reload", service.unit)]
    return task.report(changes)
