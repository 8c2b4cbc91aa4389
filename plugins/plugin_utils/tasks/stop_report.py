"""The last words of a run that stopped half way: what is done, what is not, and what to run.

They come as Ansible exits, for no task runs after a user's task has lost its host, or after Ctrl-C.
"""

import atexit
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ansible import constants
from ansible.utils.display import Display

from ..base.problems import some
from ..base.yaml_text import from_yaml
from ..model.stages import Stage
from ..planning.plan import Plan
from . import journal, run_store
from .adapter import current_store
from .run_store import Position, RunStore

_PLAYBOOKS = Path(__file__).parents[3] / "playbooks"
_LOOKUP = re.compile(r"query\('slipway\.kubernetes\.(?:play|hosts)', ([^)]*)\)")


class Play(NamedTuple):
    name: str
    stages: list[Stage]
    rotation_stage: str


@cache
def print_at_exit() -> None:
    main_process = os.getpid()

    def tell() -> None:
        if os.getpid() == main_process and (text := "\n".join(lines(current_store()))):
            Display().display(text, color=constants.COLOR_ERROR, stderr=True)

    atexit.register(tell)


def plays_of(playbook: str, rotation_stage: str = "") -> Iterator[Play]:
    [entries] = from_yaml((_PLAYBOOKS / playbook).read_text())
    for entry in entries:
        if imported := entry.get("ansible.builtin.import_playbook"):
            yield from plays_of(imported, entry["vars"]["rotation_stage"])
        elif terms := _LOOKUP.search(entry["hosts"]):
            name = re.sub(r"\{\{ rotation_stage.*?\}\}", rotation_stage, entry["name"])
            yield Play(name, [Stage(term) for term in re.findall(r"\w+", terms[1])], rotation_stage)


def lines(store: RunStore) -> list[str]:
    plan, position = store.get(run_store.PLAN), store.get(run_store.POSITION)
    if not (store.get(run_store.IS_UNFINISHED) and plan and position):
        return []
    playbook, failure = f"{store.get(run_store.OPERATION)}.yml", store.get(run_store.FAILURE)
    plays = list(plays_of(playbook))
    # The roles may also be in plays of the user's.
    if position.play not in [play.name for play in plays]:
        return []
    done, not_done = _progress(plays, plan, position, journal.ended_turns(store))
    # With --limit, the plan may give the play that ends the journal no host.
    if not failure and len(not_done) <= 1 and not plan.stages.get(Stage.FINISHING):
        return []
    place = f'on {failure.host}, in the task "{failure.task}"' if failure else f'in the play "{position.play}"'
    remedy = (
        f"Bring the connection to {failure.host} back" if failure and failure.is_connection_lost else "Mend the cause"
    )
    return [
        f"The run stopped {place}.",
        "Done:" if done else "No step is done.",
        *done,
        "Not done:",
        *not_done,
        f"{remedy}, and run {playbook} again with the same options. It goes on from what the hosts show.",
    ]


def _progress(plays: Sequence[Play], plan: Plan, position: Position, ended: set[str]) -> tuple[list[str], list[str]]:
    done, not_done = [], []
    current = [play.name for play in plays].index(position.play)
    for place, play in enumerate(plays):
        hosts = _hosts_of(play, plan)
        if set(play.stages) <= set(journal.TURNS_WITH_USERS_TASKS):
            finished = [host for host in hosts if host in ended]
        elif place == current and position.host in hosts:
            finished = hosts[: hosts.index(position.host)]
        else:
            finished = hosts if place < current else []
        if finished:
            done.append(f"- {play.name}: {some(finished)}")
        finished_hosts = set(finished)
        if rest := [host for host in hosts if host not in finished_hosts]:
            not_done.append(f"- {play.name}: {some(rest)}")
    return done, not_done


def _hosts_of(play: Play, plan: Plan) -> list[str]:
    stages = plan.stages_in(play.rotation_stage)
    return list(dict.fromkeys(host for stage in play.stages for host in stages.get(stage, ())))
