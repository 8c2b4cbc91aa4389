"""How far a run has come, and whether it may go on.

Ansible goes on after some failures, and a user's tasks or options can make it leave a step out. So the run keeps a
record of its own, and each step asks it first.
"""

from typing import NamedTuple

from ..base.invariants import present
from ..base.problems import Refusal, some
from ..planning.turn import Turn
from . import run_store
from .run_store import Key, RunStore


class Failure(NamedTuple):
    host: str
    task: str
    task_id: str
    is_connection_lost: bool


FAILURE = Key[Failure]("failure")
# From the moment at which the run may change the cluster, to its last step.
IS_UNFINISHED = Key[bool]("unfinished")
# By turn, step and host.
_IS_DONE = Key[bool]("done")
# By turn and step. It spares each host of thousands from asking about all others.
_MAY_BEGIN = Key[bool]("may begin")


def note_failure(store: RunStore, failure: Failure) -> None:
    with store.exclusive("journal"):
        if not store.has(FAILURE):
            store.put(FAILURE, failure)


def require_no_failure(store: RunStore, task_id: str) -> None:
    """The failed task itself still runs on its other hosts."""
    failure = store.get(FAILURE)
    if failure and failure.task_id != task_id:
        raise Refusal(f'This task does not run, because "{failure.task}" failed on {failure.host}.')


def note_done(store: RunStore, number: int, turn: Turn, step: int, host: str) -> None:
    store.put(_IS_DONE, True, _entry(number, turn, step, host))


def yet_to_take(store: RunStore, number: int, turn: Turn, step: int) -> list[str]:
    """The hosts of the turn for which that step is not done."""
    return [host for host in turn.hosts if not store.has(_IS_DONE, _entry(number, turn, step, host))]


def _entry(number: int, turn: Turn, step: int, host: str) -> str:
    return f"{number} {step} {'' if turn.steps[step].is_once else host}"


def require_step_before(store: RunStore, number: int, step: int) -> None:
    """That step asked the same, so all before it are done too."""
    place = f"{number} {step}"
    if (number, step) == (0, 0) or store.has(_MAY_BEGIN, place):
        return
    if step == 0:
        number -= 1
    turn = present(store.get(run_store.TURN, str(number)))
    before = (step or len(turn.steps)) - 1
    if missed := yet_to_take(store, number, turn, before):
        hosts = some(filter(None, missed)) or "the controller"
        raise Refusal(
            f'The run goes no further, for {hosts} missed the step "{turn.steps[before].title}". Take any meta:'
            " end_host, end_batch or end_play out of your tasks. To spare a host, leave it out with --limit."
        )
    store.put(_MAY_BEGIN, True, place)
