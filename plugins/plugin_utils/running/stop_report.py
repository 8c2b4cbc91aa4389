"""The last words of a run that stopped half way: what is done, what is not, and what to run.

They come as Ansible exits, for no task runs after a user's task has lost its host, or after Ctrl-C.
"""

import atexit
import os
from collections.abc import Sequence
from functools import cache

from ..base.problems import some
from ..planning import plan_summary
from ..planning.turn import Turn
from ..tasks import journal, results, run_store
from . import plays


@cache
def print_at_exit() -> None:
    main_process = os.getpid()

    def tell() -> None:
        if os.getpid() == main_process and (said := lines(run_store.current())):
            results.print_error("\n".join(said))

    atexit.register(tell)


def lines(store: run_store.RunStore) -> list[str]:
    if not store.has(journal.IS_UNFINISHED) or store.get(plays.IS_USERS_PLAYBOOK):
        return []
    numbers = range(store.get(plays.COUNT_OF_TURNS) or 0)
    turns = [turn for number in numbers if (turn := store.get(run_store.TURN, str(number)))]
    done, not_done = _progress(store, turns)
    failure = store.get(journal.FAILURE)
    place = f' on {failure.host}, in the task "{failure.task}"' if failure else ""
    is_lost = failure and failure.is_connection_lost
    remedy = f"Bring the connection to {failure.host} back" if failure and is_lost else "Fix the cause"
    playbook = f"{store.get(run_store.PLAYBOOK)}.yml"
    return [
        f"The run stopped{place}.",
        "Done:" if done else "No step is done.",
        *done,
        "Not done:",
        *not_done,
        f"{remedy}, and run {playbook} again with the same options. It goes on from what the hosts show.",
    ]


def _progress(store: run_store.RunStore, turns: Sequence[Turn]) -> tuple[list[str], list[str]]:
    done: list[str] = []
    not_done: list[str] = []
    for title, numbers in plan_summary.by_title(turns):
        if title == plays.JUDGING:
            continue
        is_done: dict[str, bool] = {}
        for number in numbers:
            turn = turns[number]
            missing = journal.yet_to_take(store, number, turn, len(turn.steps) - 1)
            for host in turn.takers or [""]:
                is_own_done = host not in missing if host in turn.hosts else not missing
                is_done[host] = is_done.get(host, True) and is_own_done
        for lines_of, wanted in ((done, True), (not_done, False)):
            if hosts := [host for host in is_done if is_done[host] == wanted]:
                lines_of.append(f"- {title}: {some(filter(None, hosts))}".removesuffix(": "))
    return done, not_done
