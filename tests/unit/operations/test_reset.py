"""What must be said before anything is taken away, and which hosts a reset takes."""

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils import operations
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.operations import reset
from unit import builders
from unit.estate import IPS, Estate, departure_of, last_lines, order, wiped


def refusals(made):
    return problems.sentences(made.findings, fatal=True)


def warnings(made):
    return problems.sentences(made.findings, fatal=False)


def requested(estate, operation, **given):
    return [each.text for each in operations.named(operation).check_request(estate.setting(**given).spec())]


@pytest.mark.parametrize("given", [{}, {"remove": ""}, {"remove": []}, {"remove": " , "}, {"remove": "[]"}])
def test_there_is_no_default_for_what_to_remove(blank, given):
    assert requested(blank, "remove_node", confirm="kubernetes", **given) == [
        "slipway_remove is missing or empty, and has no default. Name the nodes: -e slipway_remove=w1,w2."
    ]


@pytest.mark.parametrize("operation", ["remove_node", "reset"])
@pytest.mark.parametrize(("confirm", "said"), [(None, "is not set"), ("yes", "is yes"), ("Prod", "is Prod")])
def test_only_the_clusters_name_confirms(blank, operation, confirm, said):
    estate = blank.setting(cluster_name="prod", remove="w1")
    assert requested(estate, operation, confirm="prod") == []
    assert requested(estate, operation, confirm=confirm) == [
        f"slipway_confirm {said}, and must be the cluster's name. To go on, add -e slipway_confirm=prod."
    ]


def test_a_limit_is_for_reset_alone(blank):
    estate = blank.but(limit=("m1", "w1")).setting(remove="w1", confirm="kubernetes")
    assert requested(estate, "reset") == []
    assert requested(estate, "remove_node")[0].startswith("--limit leaves out m2, m3, w2, but a removal concerns")


def test_a_reset_takes_what_is_ours_and_names_what_it_leaves(built):
    estate = wiped(built, "w1").having("w1", traces=["/etc/kubernetes/kubelet.conf"]).but(unreachable=("m2",))
    made = reset.make(estate.inputs())
    assert (order(made)["leaving"], made.summary, refusals(made)) == (["m1", "m3", "w2"], ("Reset m1, m3, w2.",), [])
    assert warnings(made) == ["w1: it holds a Kubernetes node that Slipway did not install, which is left alone."]
    assert last_lines(made) == ("m2 is unreachable, and was not reset (timed out)",)


def test_a_reset_of_blank_hosts_does_nothing(blank):
    made = reset.make(blank.inputs())
    assert (order(made)["leaving"], made.findings) == ([], [])


def test_a_reset_under_a_limit_may_take_a_worker_and_no_member_of_etcd(built):
    made = reset.make(built.but(limit=("w1",)).inputs())
    assert (order(made)["leaving"], refusals(made)) == (["w1"], [])
    assert warnings(made)[0].startswith("w1: it is drained, and its Node stays")
    [refusal] = refusals(reset.make(built.but(limit=("m1",)).inputs()))
    assert refusal.startswith("m1: it is a master of a cluster that --limit leaves running.")
    left = built.with_live(members=built.live.members[1:]).but(limit=("m1",))
    assert refusals(reset.make(left.inputs())) == []


def test_a_serving_master_is_not_reset_alone_because_the_others_do_not_answer_ssh(built):
    [refusal] = refusals(reset.make(built.but(limit=("m1",), unreachable=("m2", "m3")).inputs()))
    assert refusal.startswith("m1: it is a master of a cluster that --limit leaves running.")


def test_a_limited_reset_finds_a_member_that_is_listed_twice(built):
    twice = built.with_live(members=[*built.live.members, builders.member(IPS["m1"], name="stale")])
    [refusal] = refusals(reset.make(twice.but(limit=("m1",)).inputs()))
    assert refusal.startswith("m1: it is a master of a cluster that --limit leaves running.")


def test_a_limited_reset_spares_a_master_whose_data_a_cluster_without_quorum_may_need(built):
    for host in built.masters:
        built = built.having(host, cluster=None, traces=[layout.ETCD_DIR])
    assert "m1: it is a master of a cluster" in refusals(reset.make(built.but(limit=("m1",)).inputs()))[0]
    assert refusals(reset.make(built.inputs())) == []


@pytest.mark.parametrize("how", ["prepared, then joined by hand", "joined again by hand", "another cluster's"])
def test_a_node_of_another_cluster_is_reset_only_if_it_is_named(built, how):
    estate = {
        "prepared, then joined by hand": lambda: built.having("w1", record=None),
        "joined again by hand": lambda: built.having("w1", has_other_ca=True),
        "another cluster's": lambda: built.having("w1", Estate().applied().states["w1"]),
    }[how]()
    [refusal] = refusals(reset.make(estate.inputs()))
    assert refusal.startswith("w1: it is a node of another cluster")
    assert refusals(reset.make(estate.but(limit=("w1", "w2")).inputs())) == [refusal]
    for named in (estate.setting(remove="w1"), estate.but(limit=("w1",))):
        made = reset.make(named.inputs())
        assert (refusals(made), "w1" in order(made)["leaving"]) == ([], True)


def test_a_worker_of_a_cluster_that_goes_on_is_drained_and_one_of_a_whole_reset_is_not(built):
    limited, whole = (reset.make(built.but(limit=limit).inputs()) for limit in (("w1",), None))
    assert list(order(limited).items()) == [("draining", ["m1"]), ("leaving", ["w1"])]
    assert [(node.name, node.host) for node in departure_of(limited).nodes] == [("w1", "w1")]
    assert ("draining" in order(whole), departure_of(whole).nodes) == (False, ())


def test_a_worker_that_cannot_be_drained_is_reset_only_when_it_is_dead_or_forced(built):
    estate = built.but(limit=("w1",), unreachable=("m1", "m2", "m3"))
    [refusal] = refusals(reset.make(estate.inputs()))
    assert refusal.startswith("w1: it may run pods")
    assert refusals(reset.make(estate.setting(force_drain=True).inputs())) == []
    assert refusals(reset.make(estate.having("w1", units={}).inputs())) == []
