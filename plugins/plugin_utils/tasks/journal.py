"""How far a run has come, and whether it may go on.

Ansible goes on to the next play after some failures, so the run keeps a record of its own.
"""

from collections.abc import Collection, Sequence

from ..base.problems import Refusal, some
from ..model.stages import Stage
from . import run_store
from .run_store import Failure, Position, RunStore

# A user's own tasks run in these turns, and can end one early with `meta`.
TURNS_WITH_USERS_TASKS = (Stage.UPGRADING_MASTERS, Stage.UPGRADING_WORKERS)


def begin(store: RunStore) -> None:
    """The plan has passed, so from here on the run may change the cluster."""
    store.put(run_store.IS_UNFINISHED, True)


def end(store: RunStore) -> None:
    store.remove(run_store.IS_UNFINISHED)


def note_position(store: RunStore, position: Position) -> None:
    if store.get(run_store.FAILURE) is None:
        store.put(run_store.POSITION, position)


def note_failure(store: RunStore, failure: Failure) -> None:
    with store.turn("journal"):
        if store.get(run_store.FAILURE) is None:
            store.put(run_store.FAILURE, failure)


def require_no_failure(store: RunStore, task_id: str) -> None:
    """The failed task itself still runs on its other hosts."""
    failure = store.get(run_store.FAILURE)
    if failure and failure.task_id != task_id:
        raise Refusal(f'This task does not run, because "{failure.task}" failed on {failure.host}.')


def end_turn(store: RunStore, host: str) -> None:
    with store.turn("journal"):
        store.put(run_store.ENDED_TURNS, ended_turns(store) | {host})


def ended_turns(store: RunStore) -> set[str]:
    return store.get(run_store.ENDED_TURNS) or set()


def require_turns_before(store: RunStore, batch: Collection[str]) -> None:
    """With an empty batch, all turns must have ended."""
    stages, ended = store.get(run_store.STAGES) or {}, ended_turns(store)
    order = [host for stage in TURNS_WITH_USERS_TASKS for host in stages.get(stage, ())]
    if missed := [host for host in _before(order, batch) if host not in ended]:
        raise Refusal(
            f"The turn of {some(missed)} was cut short, so the run goes no further. Take any meta: end_host, end_batch"
            " or end_play out of your tasks. To spare a host, leave it out with --limit."
        )


def _before(order: Sequence[str], batch: Collection[str]) -> Sequence[str]:
    first = next((place for place, host in enumerate(order) if host in batch), len(order))
    return order[:first]
