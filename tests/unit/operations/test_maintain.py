"""The plan of `maintain`."""

from dataclasses import replace

import pytest

from unit import recorded
from unit.estate import order

ZONE = "topology.kubernetes.io/zone"
IDLE = {"updates": [], "trouble": "", "must_reboot": False, "boot_id": "1", "time": ""}


@pytest.fixture
def estate(built):
    return built.but(operation="maintain")


def turns(estate):
    stages = order(estate.plan())
    return stages["masters_in_turn"] + stages["workers_in_turn"]


def test_only_hosts_with_something_to_do_are_drained(estate):
    assert turns(estate) == []
    due = estate.having("m2", upkeep=IDLE | {"updates": ["libc6"]}).having("w1", upkeep=IDLE | {"must_reboot": True})
    assert (turns(due), turns(due.setting(maintain_reboot=False))) == (["m2", "w1"], ["m2"])
    assert turns(estate.setting(maintain_reboot="always")) == ["m1", "m2", "m3", "w1", "w2"]


def test_it_goes_on_from_the_drained_host_for_a_week(estate):
    nodes = estate.live.nodes | {"m3": replace(estate.live.nodes["m3"], drained=True, ready=False)}
    stopped = estate.setting(maintain_reboot="always").with_live(nodes=nodes)
    for days, expected in ((1, ["m3", "m2", "w1", "w2"]), (8, ["m3", "m1", "m2", "w1", "w2"])):
        assert turns(stopped.having("m1", maintained=estate.now.timestamp() - days * 86400)) == expected


def test_nothing_begins_while_a_host_is_away_or_cannot_list_its_updates(estate):
    always = estate.setting(maintain_reboot="always")
    assert "w1: it is unreachable" in always.but(unreachable=("w1",)).problem()
    assert "it cannot be taken out of service while" in always.having("m2", cluster=None).problems()[0]
    assert "w2: its updates cannot be listed" in estate.having("w2", upkeep=IDLE | {"trouble": "404"}).problem()


@pytest.mark.parametrize(("batch", "sizes"), [("2", [2, 1, 2]), ("100%", [3, 2]), ("20%", [1] * 5)])
def test_no_batch_spans_two_zones(batch, sizes):
    estate = recorded.estate(5)
    for number in range(1, 6):
        estate = estate.setting(f"w{number}", node_labels={ZONE: "ab"[number % 2]})
    plan = estate.applied().setting(maintain_reboot="always", batch=batch).but(operation="maintain").plan()
    batches = dict.fromkeys(tuple(turn.hosts) for turn in plan.turns if turn.title.startswith("Maintain the workers"))
    assert (order(plan)["workers_in_turn"], list(map(len, batches))) == (["w1", "w3", "w5", "w2", "w4"], sizes)
