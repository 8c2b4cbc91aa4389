"""Which nodes leave, in which order, and when none may."""

import itertools
from dataclasses import replace

import pytest

from plugins.plugin_utils.base import problems
from plugins.plugin_utils.operations import remove_node, reset
from plugins.plugin_utils.planning import module_requests
from plugins.plugin_utils.turns.departure import LeavingNode
from unit import builders
from unit.estate import IPS, Estate, departure_of, kinds, last_lines, order, wiped

NOT_CLEANED = (
    "it is unreachable or is not in the inventory, so it is not cleaned. Reset it before it is used again. Its disk has"
    " the cluster's keys, also in /var/backups/slipway."
)


def attempt(estate, words):
    return remove_node.make(estate.setting(remove=words).inputs())


def refusals(made):
    return problems.sentences(made.findings, fatal=True)


def warnings(made):
    return problems.sentences(made.findings, fatal=False)


def removing(estate, words):
    made = attempt(estate, words)
    assert refusals(made) == []
    return made


def dead(estate, *hosts):
    members = [
        builders.member(each["id"], name=each["name"], healthy=each["name"] not in hosts)
        for each in estate.live.members
    ]
    return estate.but(unreachable=hosts).with_live(members=members)


def without_node(estate, name):
    return estate.with_live(nodes={key: node for key, node in estate.live.nodes.items() if key != name})


def masters_at(*lasts):
    states = {f"m{last}": builders.host(f"192.0.2.{last}") for last in lasts}
    return Estate(tuple(states), (), states).setting(**builders.QUICK).applied()


@pytest.fixture(scope="module")
def five():
    return masters_at(3, 30, 31, 4, 5)


@pytest.fixture(scope="module")
def renamed(blank):
    return blank.setting("w1", node_name="edge.example").setting("w2", node_name="w1").applied()


@pytest.mark.parametrize("word", ["w2", "W2", "192.0.2.22", "w2, 192.0.2.22 W2"])
def test_a_worker_by_any_of_its_names(built, word):
    made = removing(built, word)
    assert departure_of(made).nodes == (LeavingNode("w2", "192.0.2.22", has_node=True, healthy_member=None, host="w2"),)
    assert list(order(made).items()) == [("draining", ["m1"]), ("leaving", ["w2"]), ("Finish", ["m1"])]
    assert made.summary == ["w2 at 192.0.2.22 - drain, clean the host, delete the Node"]
    assert last_lines(made) == ("w2 left the cluster.", "Take w2 out of the inventory, or site.yml joins it again.")
    assert made.findings == []


@pytest.mark.parametrize(("word", "name", "host"), [("Edge.Example", "edge.example", "w1"), ("w2", "w1", "w2")])
def test_a_node_whose_name_is_not_its_hosts(renamed, word, name, host):
    assert departure_of(removing(renamed, word)).nodes == (LeavingNode(name, IPS[host], True, None, host),)


def test_a_word_with_two_meanings_is_refused(renamed):
    assert refusals(attempt(renamed, "w1")) == [
        "slipway_remove w1 could mean edge.example at 192.0.2.21 or w1 at 192.0.2.22. Give the address."
    ]


@pytest.mark.parametrize("word", ["ww2", "w", "192.0.2.2", "192.0.2.22:2222", "all", "nodes", "w*"])
def test_an_unknown_word_stops_the_whole_removal(built, word):
    [refusal] = refusals(attempt(built, f"w1,{word}"))
    assert refusal.startswith(f"slipway_remove {word} is neither a node of the cluster nor a host of the inventory.")
    assert refusal.endswith("The nodes are m1, m2, m3, w1, w2.")


def test_either_address_of_a_node_that_left_the_inventory(built):
    nodes = built.live.nodes | {"w9": builders.live_node(ips=["192.0.2.29", "2001:db8::29"])}
    for word in ("192.0.2.29", "2001:DB8:0::29"):
        assert departure_of(removing(built.with_live(nodes=nodes), word)).nodes == (
            LeavingNode("w9", "192.0.2.29", True, None, None),
        )


@pytest.mark.parametrize("last", [3, 30, 31])
def test_an_address_is_matched_whole(five, last):
    made = removing(five, f"192.0.2.{last}")
    assert departure_of(made).members == [LeavingNode(f"m{last}", f"192.0.2.{last}", True, True, f"m{last}", True)]
    assert departure_of(made).etcd.masters == tuple(f"192.0.2.{each}" for each in (3, 30, 31, 4, 5) if each != last)


def test_the_first_master_leaves_like_any_other(built):
    made = removing(built, "m1")
    staying = ["m2", "m3", "w1", "w2"]
    assert kinds(made) == ["draining", "staying", "leaving_masters", "Shrink etcd", "leaving", "Finish"]
    assert (departure_of(made).leader, order(made)["staying"], order(made)["leaving"]) == ("m2", staying, ["m1"])
    assert warnings(made) == ["2 masters stay, which survive no more failures than 1. Add or remove another."]


@pytest.mark.parametrize("listed", [True, False], ids=["in the inventory", "gone from it"])
def test_a_dead_master_leaves_uncleaned(built, listed):
    estate = dead(built, "m1") if listed else dead(built, "m1").but(masters=("m2", "m3"), unreachable=())
    made = removing(estate, "m1")
    assert departure_of(made).nodes == (
        LeavingNode("m1", "192.0.2.11", has_node=True, healthy_member=False, host=None, is_master=True),
    )
    assert (order(made)["leaving"], departure_of(made).etcd.masters) == ([], ("192.0.2.12", "192.0.2.13"))
    assert f"m1: {NOT_CLEANED}" in warnings(made)
    assert len(last_lines(made)) == 1 + listed


def test_a_member_whose_node_was_deleted_by_hand_is_found(built):
    estate = without_node(built.but(masters=("m1", "m2")), "m3")
    assert removing(estate, "m3").summary == ["m3 at 192.0.2.13 - leave etcd"]


def test_a_removal_can_be_run_again_at_any_point(built):
    assert removing(without_node(built, "w1"), "w1").summary == ["w1 at 192.0.2.21 - clean the host"]
    made = removing(without_node(wiped(built, "w1"), "w1"), "w1")
    assert (made.summary, order(made)["leaving"], made.findings) == (["w1 at 192.0.2.21 - already gone"], [], [])


def test_a_silent_host_is_never_taken_for_the_node_that_it_is_reached_through(built):
    estate = built.but(unreachable=("w2",), ssh_targets={"w2": IPS["m1"]})
    assert [each.name for each in departure_of(removing(estate, IPS["m1"])).nodes] == ["m1"]
    assert departure_of(removing(estate, "w2")).nodes == (LeavingNode("w2", IPS["w2"], True, None, None),)
    assert departure_of(removing(without_node(estate, "w2"), "w2")).nodes == (LeavingNode("w2", "", False, None, None),)


def test_a_silent_host_is_known_by_an_address_that_is_its_own(built):
    estate = built.but(workers=("w1", "old"), unreachable=("old",), ssh_targets={"old": IPS["w2"]})
    assert departure_of(removing(estate, "old")).nodes == (LeavingNode("w2", IPS["w2"], True, None, None),)


def test_a_silent_bystander_is_told_that_its_balancer_is_behind(built):
    made = removing(built.but(unreachable=("w1",)), "m3")
    assert order(made)["staying"] == ["m1", "m2", "w2"]
    assert warnings(made)[-1].startswith("w1: it is unreachable, so its balancer keeps the old masters.")


def test_the_last_master_stays(built):
    assert refusals(attempt(built, "m1,m2,m3")) == [
        "Removing m1, m2, m3 would remove the last master. To take the cluster down, use the playbook reset."
    ]


def test_a_healthy_master_cannot_leave_while_the_quorum_needs_it(built):
    assert refusals(attempt(dead(built, "m3"), "m2")) == [
        "Removing m2 would cost etcd its quorum, because m3 (https://192.0.2.13:2380) is down. Repair or remove that"
        " first."
    ]
    assert [each.name for each in departure_of(removing(dead(built, "m3"), "m2,m3")).members] == ["m3", "m2"]


@pytest.mark.parametrize("down", [(), ("m3",), ("m30", "m5")])
def test_every_choice_of_five_masters_keeps_quorum_at_each_step_or_is_refused(five, down):
    seen = dead(five, *down).inputs()
    for leaving in (each for count in range(1, 6) for each in itertools.combinations(five.masters, count)):
        settings = dict.fromkeys(five.masters, replace(seen.spec.common, remove=leaving))
        made = remove_node.make(replace(seen, spec=replace(seen.spec, settings=settings)))
        left = set(five.masters) - set(leaving)
        assert (refusals(made) == []) == (len(left - set(down)) > len(left) / 2), leaving
        if not refusals(made):
            assert departure_of(made).leader in left - set(down)
            names = [each.name for each in departure_of(made).members]
            assert sorted(names) == sorted(leaving)
            for rest in (set(five.masters) - set(names[: step + 1]) for step in range(len(names))):
                assert len(rest - set(down)) > len(rest) / 2


def test_a_master_that_stays_must_be_able_to_lead(built):
    estate = built.having("m2", cluster=None).having("m3", cluster=None)
    assert refusals(attempt(estate, "m1")) == [
        "No master that stays is reachable and has a ready API server. Repair one first."
    ]


def test_nothing_leaves_without_an_api_server(built):
    estate = built.but(unreachable=("m2", "m3")).having("m1", cluster=None, api_error="refused")
    [refusal] = refusals(attempt(estate, "m3"))
    assert refusal.startswith("No master serves the cluster (m1: refused; m2 is unreachable; m3 is unreachable).")


def test_two_members_at_the_leavers_address_are_refused(built):
    estate = built.with_live(members=[*built.live.members, builders.member(IPS["m2"], name="stale")])
    assert refusals(attempt(estate, "m2")) == [
        "etcd has 2 members at https://192.0.2.12:2380. Remove the stale ones with etcdctl."
    ]


def test_a_host_of_a_cluster_with_another_name_is_neither_removed_nor_reset(blank, built):
    estate = built.having("w1", blank.setting(cluster_name="prod").applied().states["w1"])
    wanted = ["w1: it belongs to the cluster prod, and slipway_confirm is kubernetes. Check the inventory."]
    assert refusals(attempt(estate, "w1")) == refusals(reset.make(estate.inputs()))[:1] == wanted


@pytest.mark.parametrize("word", ["w2", "m3"], ids=["it would be wiped", "its balancer would be rewritten"])
def test_a_host_of_another_cluster_with_the_same_name_stops_a_removal(blank, built, word):
    assert refusals(attempt(built.having("w2", blank.applied().states["w2"]), word)) == [
        "w2: it belongs to another cluster than m1, for their CAs differ. Check the inventory."
    ]


def test_only_a_node_that_was_down_at_the_start_may_be_taken_for_dead_by_a_drain(built):
    nodes = built.live.nodes
    live = replace(built.live, nodes=nodes | {"m3": replace(nodes["m3"], ready=False)})
    states = {
        "m2": None,
        "m3": built.states["m3"],
        "w1": replace(built.states["w1"], units={}),
        "w2": built.states["w2"],
    }
    assert module_requests.drain(states, live, builders.settings())["alive"] == ["w2"]
