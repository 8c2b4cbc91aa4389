"""Laying a list of turns out as Ansible's plays, in the same order.

A playbook has a fixed number of plays, and a host comes only once in a play, in one of its serial batches.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .turn import Turn


class Batch(NamedTuple):
    hosts: Sequence[str]
    # Their numbers in the plan. A host skips the steps of a turn that is not its own.
    turns: list[int]


Play = list[Batch]
# To include a step, Ansible holds the variables of all hosts of the batch, and each has lists of the whole inventory.
_MOST_HOSTS = 250


def plays(turns: Sequence[Turn], most: int) -> list[Play]:
    """Each title gets a play of its own. Where that takes too many, those are joined that waste the fewest tasks."""
    laid_out = _by_title(turns)
    while len(laid_out) > most:
        joined = [_joined(first, second) for first, second in pairwise(laid_out)]
        costs = [_skipped_tasks(play, turns) for play in joined]
        place = costs.index(min(costs))
        laid_out[place : place + 2] = [joined[place]]
    return [[part for batch in play for part in _parts(batch, turns)] for play in laid_out]


def _parts(batch: Batch, turns: Sequence[Turn]) -> list[Batch]:
    """With only one step, no host waits for another. Ansible's own tasks may, and so they stay in one batch."""
    first, *others = (step for number in batch.turns for step in turns[number].steps)
    if others or first.is_once or first.tasks:
        return [batch]
    starts = range(0, len(batch.hosts), _MOST_HOSTS)
    return [Batch(batch.hosts[start : start + _MOST_HOSTS], batch.turns) for start in starts]


def hosts_of(play: Play) -> list[str]:
    return [host for batch in play for host in batch.hosts]


def _by_title(turns: Sequence[Turn]) -> list[Play]:
    laid_out: list[Play] = []
    in_last_play: set[str] = set()
    for number, turn in enumerate(turns):
        has_same_title = number > 0 and turn.title == turns[number - 1].title
        if has_same_title and set(turn.hosts) == set(laid_out[-1][-1].hosts):
            laid_out[-1][-1].turns.append(number)
        elif has_same_title and in_last_play.isdisjoint(turn.hosts):
            laid_out[-1].append(Batch(turn.hosts, [number]))
            in_last_play.update(turn.hosts)
        else:
            laid_out.append([Batch(turn.hosts, [number])])
            in_last_play = set(turn.hosts)
    return laid_out


def _joined(first: Play, second: Play) -> Play:
    both = [*first, *second]
    hosts = hosts_of(both)
    if len(set(hosts)) == len(hosts):
        return both
    return [Batch(list(dict.fromkeys(hosts)), [number for batch in both for number in batch.turns])]


def _skipped_tasks(play: Play, turns: Sequence[Turn]) -> int:
    count = 0
    for batch in play:
        for turn in (turns[number] for number in batch.turns):
            bystanders = len(batch.hosts) - len(turn.hosts)
            count += bystanders * len(turn.steps)
    return count
