"""The plan's turns as Ansible's plays and tasks. The lookup `turns` hands these to playbooks/_operation.yml."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..base.problems import Refusal
from ..planning import schedule
from ..planning.host_plan import HostPlan
from ..planning.turn import CONTROLLER, Stage, Step, Turn
from ..tasks import run_store
from ..tasks.run_store import Key, Position, RunStore
from ..tasks.task import Task

# As many as playbooks/_operation.yml has.
PLAYS = 8
JUDGING = "Check the plan"
NOBODY = ["!all"]
_TASKS = Path(__file__).parents[3] / "playbooks" / "tasks"

# One step, as the variable `turn_step` has it.
Item = dict[str, Any]


class _Play(NamedTuple):
    name: str
    batches: schedule.Play


# Whether plays of the user's run the roles, in an order of their own.
IS_USERS_PLAYBOOK = Key[bool]("user's playbook")
COUNT_OF_TURNS = Key[int]("count of turns")
# By the play's number; and by that and a host, the numbers of the turns of its batch.
_PLAY = Key[_Play]("play")
_BATCH = Key[list[int]]("batch")


def lay_out(task: Task, turns: Sequence[Turn]) -> None:
    store = task.store
    store.put(COUNT_OF_TURNS, len(turns))
    for number, turn in enumerate(turns):
        store.put(run_store.TURN, replace(turn, plans={}), str(number))
        for host, own in turn.plans.items():
            _keep(store, own, f"{number} {host}")
    if store.get(IS_USERS_PLAYBOOK):
        for host, own in task.stored(run_store.PLAN).hosts.items():
            _keep(store, own, f" {host}")
        return

    # The role `ready` has a play of its own.
    others = (turn for turn in turns if turn.stage is not Stage.FINISHING)
    carried = [replace(turn, hosts=[task.inventory_host]) if turn.hosts == [CONTROLLER] else turn for turn in others]
    laid_out = schedule.plays(carried, PLAYS)
    for number, batches in enumerate(laid_out, PLAYS - len(laid_out) + 1):
        titles = dict.fromkeys(turns[each].title for one in batches for each in one.turns)
        store.put(_PLAY, _Play("; ".join(titles), batches), str(number))
        for one in batches:
            for host in one.hosts:
                store.put(_BATCH, one.turns, f"{number} {host}")


def _keep(store: RunStore, own: HostPlan, name: str) -> None:
    """A host's state is large, and is kept once."""
    store.put(run_store.HOST_PLAN, replace(own, state=None), name)  # type: ignore[arg-type]


def play(store: RunStore, number: int) -> dict[str, Any]:
    laid_out = store.get(_PLAY, str(number))
    if laid_out is None:
        return {"name": "No turn", "hosts": NOBODY, "serial": [1]}
    sizes = [len(one.hosts) for one in laid_out.batches]
    return {"name": laid_out.name, "hosts": schedule.hosts_of(laid_out.batches), "serial": sizes}


def batch(store: RunStore, number: int, host: str) -> dict[str, Any]:
    """All hosts of a batch get the same steps. If each is taken once, only one host needs to include them."""
    names = map(str, store.get(_BATCH, f"{number} {host}") or ())
    steps = [item for name in names for item in _items(_turn(store, name), name)]
    return {"steps": steps, "is_once": all(item["host"] is not None for item in steps)}


def takes_part(store: RunStore, name: str, host: str) -> bool:
    return host in _turn(store, name).hosts


def ahead_of_plan(store: RunStore, steps: Sequence[Step]) -> list[Item]:
    name = "deciding"
    turn = Turn.once(name, steps)
    store.put(run_store.TURN, turn, name)
    return _items(turn, name)


def judging_steps(store: RunStore) -> list[Item]:
    """For the role `plan`."""
    first = _turn(store, "0")
    return _items(first, "0") if first.title == JUDGING else []


def finishers(store: RunStore) -> Sequence[str]:
    turn = store.get(run_store.TURN, _last(store))
    return turn.hosts if turn and turn.stage is Stage.FINISHING else NOBODY


def in_last_turn(store: RunStore, target: str) -> Position | None:
    """Where a step stands that the role `ready` has a task of its own for. None where the plan does without it."""
    places = (place for place, step in enumerate(_turn(store, _last(store)).steps) if step.target == target)
    return next((Position(_last(store), place) for place in places), None)


def closing_steps(store: RunStore) -> list[Item]:
    """The other steps of the role `ready`."""
    return [item for item in _items(_turn(store, _last(store)), _last(store)) if not item["target"]]


def is_in_order(store: RunStore, position: Position) -> bool:
    """Whether the step must wait for all before it. The steps ahead of the plan change nothing."""
    return position.turn.isdigit() and not store.get(IS_USERS_PLAYBOOK)


def is_last(store: RunStore, position: Position) -> bool:
    return position.turn == _last(store) and position.step == len(_turn(store, position.turn).steps) - 1


def _last(store: RunStore) -> str:
    return str((store.get(COUNT_OF_TURNS) or 0) - 1)


def key_holder(store: RunStore) -> str:
    cluster = store.get(run_store.CLUSTER)
    return cluster.ca_holder if cluster else ""


def _turn(store: RunStore, name: str) -> Turn:
    turn = store.get(run_store.TURN, name)
    if turn is None:
        raise Refusal(f"There is no plan. {run_store.NO_PLAN}")
    return turn


def _items(turn: Turn, name: str) -> list[Item]:
    return [
        {
            "title": step.title,
            "tasks": str(_TASKS / f"{_file_of(step)}.yml"),
            "host": step.on,
            "target": step.target,
            "shows": step.shows,
            "position": [name, place],
        }
        for place, step in enumerate(turn.steps)
    ]


def _file_of(step: Step) -> str:
    if step.tasks:
        return step.tasks
    if step.shows:
        return "shown"
    return "once" if step.is_once else "each"
