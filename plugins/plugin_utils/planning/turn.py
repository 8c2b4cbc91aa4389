"""The order of work. A plan is a list of turns, and a turn is a list of steps that some hosts take side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from ..base.changes import Change
from ..base.problems import Finding, Refusal, did_you_mean
from .host_plan import HostPlan

# For `Step.on`: the step reaches no host.
CONTROLLER = ""
# The title of the last turn, which also unlocks the cluster.
FINISH = "Finish"


class Stage(str, Enum):
    CLUSTER = "cluster"
    PREPARING = "preparing"
    FIRST_MASTER = "founder"
    JOINING_MASTERS = "joining_masters"
    EARLY_WORKERS = "early_workers"
    JOINING_WORKERS = "joining_workers"
    FINISHING = "finishing"
    LEADER = "leader"

    @classmethod
    def _missing_(cls, value: object) -> Stage:
        names = [stage.value for stage in cls]
        raise Refusal(f"{value} is not a stage.{did_you_mean(str(value), names)} The stages are {', '.join(names)}.")


@dataclass(frozen=True)
class Step:
    """One Ansible task. No host begins it before all hosts of the turn have ended the step before."""

    title: str
    # It takes a `Task`, and returns the host's reply with its actions, or nothing. It must be possible to pickle it.
    run: Callable[[Any], Any] | None = None
    # With None, each host of the turn takes the step. Otherwise it is taken once, on this host.
    on: str | None = None
    # What it changes: these concerns of the hosts' plans, or changes of its own. With none planned, it is left out.
    concerns: tuple[str, ...] = ()
    changes: Sequence[Change] | None = None
    is_always_due: bool = False
    # If so, `run` is called under --check too, and returns the task's whole result.
    runs_in_check: bool = False
    # It is called with the `Task` and the `Inputs` while the plan is made, and returns what speaks against the step.
    check: Callable[[Any, Any], Iterable[Finding]] | None = None
    # The name of a task that then prints the result's `summary`.
    shows: str = ""
    # For work that only Ansible's own tasks can do: the file in playbooks/tasks that has them.
    tasks: str = ""
    # The role or the user's file that those include; or the name by which a task of the role `ready` finds the step.
    target: str = ""

    @property
    def is_once(self) -> bool:
        return self.on is not None

    def planned(self, plans: Iterable[HostPlan]) -> list[Change]:
        of_hosts = [change for plan in plans for concern in self.concerns for change in plan.changes.get(concern, ())]
        return [*of_hosts, *(self.changes or ())]

    def is_due(self, planned: Sequence[Change]) -> bool:
        declares_changes = bool(self.concerns) or self.changes is not None
        return self.is_always_due or bool(planned) or not declares_changes


@dataclass(frozen=True)
class Turn:
    """Turns that follow each other with the same title are one line of the plan, and one play where that can be."""

    title: str
    hosts: Sequence[str]
    steps: Sequence[Step]
    # What changes on each host in this turn.
    plans: Mapping[str, HostPlan] = field(default_factory=dict)
    # A step may stop all that runs on its host, as a reboot does. Otherwise the planned restarts tell what it stops.
    may_stop_anything: bool = False
    stage: Stage | None = None
    # For a turn of an upgrade that comes before the last leg: the release that it brings.
    version: str = ""

    @classmethod
    def once(cls, title: str, steps: Sequence[Step]) -> Turn:
        """A turn whose steps are all taken once, so that any host of the run can carry them."""
        return cls(title, [CONTROLLER], steps)

    @property
    def takers(self) -> list[str]:
        """The hosts that a person would name for it."""
        hosts = filter(None, self.hosts if self.hosts != [CONTROLLER] else (step.on for step in self.steps))
        return list(dict.fromkeys(hosts))

    def trimmed(self, *, is_check: bool = False) -> Turn:
        """The turn without its idle steps, and with only those changes in its plans that its steps make."""
        concerns = {concern for step in self.steps for concern in step.concerns}
        plans = {host: self.plans[host].only(concerns) for host in self.hosts if host in self.plans}
        steps = []
        for step in self.steps:
            planned = step.planned(plans.values())
            has_nothing_to_tell = is_check and not (planned or step.runs_in_check)
            if step.is_due(planned) and not has_nothing_to_tell:
                steps.append(step)
        return replace(self, steps=steps, plans=plans)


def trimmed(turns: Iterable[Turn], *, is_check: bool = False) -> list[Turn]:
    """The turns that have work."""
    candidates = (turn.trimmed(is_check=is_check) for turn in turns if turn.hosts)
    return [turn for turn in candidates if turn.steps]
