"""Leaving out the plays and tasks that a run has no use for.

Ansible announces every play and task, and offers a plugin no way to drop one. So this reaches for its list of plays.
If a release of Ansible moves that, they all run, find nothing to do, and say so.
"""

import inspect
import re
from collections.abc import Collection, Mapping
from typing import Any

from ansible.executor.playbook_executor import PlaybookExecutor

from ..model.stages import Stage, Stages, Steps

_OWN_PLAY = re.compile(r"\{\{ query\('slipway\.kubernetes\.play', (.*)\) \}\}")


def _executors_variables() -> Mapping[str, Any]:
    frame = inspect.currentframe()
    while frame and frame.f_code is not PlaybookExecutor.run.__code__:
        frame = frame.f_back
    return frame.f_locals if frame else {}


def _has_no_host(play: Any, stages: Stages) -> bool:
    match = _OWN_PLAY.fullmatch(str(play.hosts))
    terms = list(map(Stage, re.findall(r"\w+", match[1]))) if match else [Stage.READING]
    return Stage.READING not in terms and not any(map(stages.get, terms))


def leave_out(hosts: Collection[str], steps: Steps, stages: Stages | None) -> None:
    """For the play that is about to start. With `stages`, which it must not change, also the idle plays after it."""
    variables = _executors_variables()
    play, plays = variables.get("play"), variables.get("plays", [])
    if not (play and _OWN_PLAY.fullmatch(str(play.hosts)) and play in plays):
        return
    play.skip_tags |= {step.tag for step, needing in steps.items() if set(needing).isdisjoint(hosts)}
    following = plays.index(play) + 1
    while stages is not None and following < len(plays) and _has_no_host(plays[following], stages):
        del plays[following]
