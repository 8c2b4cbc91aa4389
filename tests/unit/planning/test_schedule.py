"""Any list of turns keeps its order when it is laid out as plays."""

import random

import pytest

from plugins.plugin_utils.planning import schedule
from plugins.plugin_utils.planning.turn import Step, Turn

HOSTS = [f"h{number}" for number in range(7)]


def turn(title, hosts):
    return Turn(title, hosts, [Step("Work")])


@pytest.mark.parametrize("seed", range(50))
def test_the_order_is_kept_and_a_host_comes_once_in_a_play(seed):
    dice = random.Random(seed)
    turns = [turn(dice.choice("abc"), dice.sample(HOSTS, dice.randint(1, 4))) for _ in range(dice.randint(1, 40))]
    plays = schedule.plays(turns, 8)
    batches = [batch for play in plays for batch in play]
    assert len(plays) <= 8
    assert [number for batch in batches for number in batch.turns] == list(range(len(turns)))
    assert all(set(turns[number].hosts) <= set(batch.hosts) for batch in batches for number in batch.turns)
    assert all(len(set(hosts)) == len(hosts) for hosts in map(schedule.hosts_of, plays))


def test_the_batches_of_many_workers_never_share_a_play_s_tasks():
    batches = [[f"w{first + place}" for place in range(20)] for first in range(0, 100, 20)]
    of_stage = [turn("Open", HOSTS[:3]), *(turn("Masters", [host]) for host in HOSTS[:3])]
    of_stage += [*(turn("Workers", batch) for batch in batches), turn("Close", HOSTS[:3])]
    turns = [turn(f"{each.title} {stage}", each.hosts) for stage in range(3) for each in of_stage]
    assert max(len(batch.hosts) for play in schedule.plays(turns, 8) for batch in play) == 20


@pytest.mark.parametrize(
    ("steps", "sizes"),
    [
        ([Step("Add the images")], [250, 250, 100]),
        ([Step("Try"), Step("Judge", on="")], [600]),
        ([Step("Drain", on="m1")], [600]),
        ([Step("Run your tasks", tasks="your_tasks")], [600]),
    ],
)
def test_many_hosts_take_a_turn_in_parts_if_none_waits_for_another(steps, sizes):
    hosts = [f"w{number}" for number in range(600)]
    (play,) = schedule.plays([Turn("Work", hosts, steps)], 8)
    assert [len(batch.hosts) for batch in play] == sizes
    assert schedule.hosts_of(play) == hosts
