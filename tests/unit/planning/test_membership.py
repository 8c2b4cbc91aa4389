"""Who founds, who joins, and when neither is safe."""

from dataclasses import replace

import pytest

from unit import builders, recorded
from unit.estate import IPS, Estate, order, wiped


def members(*, sick=()):
    return [builders.member(IPS[host], name=host, healthy=host not in sick) for host in ("m1", "m2", "m3")]


def test_the_first_master_founds_and_the_others_join(blank):
    assert blank.plays() == {
        "preparing": ["m1", "m2", "m3", "w1", "w2"],
        "founder": ["m1"],
        "early_workers": ["w1", "w2"],
        "joining_masters": ["m2", "m3"],
    }


def test_workers_wait_for_the_controller_manager_behind_the_second_master(blank):
    joins = [turn.hosts for turn in blank.plan().turns if turn.title.startswith("Join")]
    assert joins == [["m2"], ["w1", "w2"], ["m3"]]


def test_only_a_new_cluster_s_network_and_first_workers_go_ahead_of_the_masters(blank):
    large = recorded.estate(12)
    stages = order(large.plan())
    assert (stages["founder"], stages["storer"]) == (["m1"], [])
    assert (len(stages["early_workers"]), stages["joining_workers"]) == (10, ["w11", "w12"])
    grown = blank.but(masters=("m1",), workers=()).applied().but(masters=blank.masters, workers=blank.workers)
    stages = order(grown.plan())
    assert (stages["founder"], stages["early_workers"], stages["storer"]) == ([], [], [])


def test_a_blank_host_put_first_joins_under_the_clusters_ca(built):
    estate = built.having("m0", builders.host("192.0.2.10")).but(masters=("m0", "m1", "m2", "m3"))
    made = estate.plan()
    assert (order(made)["founder"], order(made)["joining_masters"], made.cluster.ca_holder) == ([], ["m0"], "m1")
    assert estate.applied().states["m0"].authorities == built.states["m1"].authorities


def test_a_wiped_first_master_joins_again(built):
    estate = wiped(built, "m1").with_live(members=members(sick=["m1"]))
    assert estate.plays() == {"preparing": ["m1"], "joining_masters": ["m1"]}


def test_reordering_the_inventory_changes_nothing(built):
    estate = built.but(masters=("m3", "m1", "m2"), workers=("w2", "w1"))
    assert estate.plays() == {}
    assert estate.plan().cluster_changes == {"stored": [], "ready": [], "addons": []}


@pytest.mark.parametrize("limit", [None, ("m1",)])
def test_unreachable_masters_are_not_taken_for_empty(built, limit):
    problem = wiped(built, "m1").but(unreachable=("m2", "m3"), limit=limit).problem()
    assert problem.startswith("m2, m3: this master is unreachable (timed out). It may hold the cluster")


def test_no_cluster_is_founded_over_workers_that_belong_to_one(built):
    assert wiped(built, "m1", "m2", "m3").problem().startswith("w1, w2 joined a cluster that none of the masters holds")


def test_hosts_of_two_clusters_are_refused(blank, built):
    problem = built.having("m3", blank.applied().states["m3"]).problem()
    assert problem.startswith("The hosts belong to different clusters, for their CAs differ: m1, m2, w1, w2; m3.")


def test_lost_ca_keys_come_from_another_master_and_are_never_made_anew(built):
    def without_key(estate, host):
        held = {name: digest for name, digest in estate.states[host].authorities.items() if name != "pki/ca.key"}
        return estate.having(host, authorities=held)

    one = without_key(built, "m1")
    assert (one.plan().cluster.ca_holder, list(one.written("m1"))) == ("m2", ["/etc/kubernetes/pki/ca.key"])
    assert without_key(without_key(one, "m2"), "m3").problem().startswith("No reachable master has all CA keys")


def test_an_interrupted_founder_goes_on_whatever_the_order(blank):
    begun = builders.record(name="m2", ips=[IPS["m2"]], master=True, founder=True, joined=False)
    assert blank.having("m2", record=begun).plays()["founder"] == ["m2"]


def test_a_half_joined_master_comes_before_a_blank_one(blank):
    begun = builders.record(name="m3", ips=[IPS["m3"]], master=True, joined=False)
    estate = blank.but(limit=("m1",)).applied().but(limit=None).having("m3", record=begun)
    assert estate.plays()["joining_masters"] == ["m3", "m2"]


def test_a_limit_without_masters_founds_nothing(blank):
    assert blank.but(limit=("w1",)).problem().startswith("There is no cluster yet, and --limit leaves out every master")


def test_a_worker_added_under_a_limit_gets_every_backend(built):
    estate = built.having("w3", builders.host("192.0.2.23")).but(workers=("w1", "w2", "w3"), limit=("w3",))
    assert estate.plays() == {"preparing": ["w3"], "joining_workers": ["w3"]}
    lines = estate.written("w3")["/etc/slipway/haproxy/haproxy.cfg"].splitlines()
    assert [line.split()[2] for line in lines if line.startswith("  server ")] == [
        f"192.0.2.1{last}:6443" for last in (1, 2, 3)
    ]


def test_a_wiped_worker_replaces_its_node(built):
    assert wiped(built, "w1").plan().replaced == ("w1",)


def test_nodes_that_leave_the_inventory_stay(built):
    estate = built.but(workers=("w1",))
    assert estate.plays() == {}
    assert estate.warnings() == [
        "The cluster has nodes that the inventory lacks: w2. They stay until they are removed."
    ]


def test_a_member_that_is_down_only_warns_but_a_newcomer_must_answer(built):
    assert built.but(unreachable=("m1", "w1")).warnings() == [
        "m1, w1: it is unreachable, and is left as it is (timed out)"
    ]
    assert built.but(workers=("w1", "w2", "w3"), unreachable=("w3",)).problem().startswith("w3: it is unreachable")


def test_only_site_makes_a_worker_a_master_and_nothing_makes_a_master_a_worker(built):
    estate = built.but(masters=("m1", "m2", "m3", "w1"))
    assert estate.plays()["joining_masters"] == ["w1"]
    assert "w1: it is still a worker. Run site.yml" in estate.but(operation="renew_certs").problems()[0]
    assert "m3: it joined as a master" in built.but(masters=("m1", "m2"), workers=("w1", "w2", "m3")).problems()[0]


def test_nothing_joins_while_no_api_server_is_ready(built):
    down = {host: replace(state, cluster=None, api_error="refused") for host, state in built.states.items()}
    assert wiped(built.but(states=down), "w1").problem().startswith("w1 cannot join, for no API server is ready")


def test_no_master_is_changed_while_another_is_down(built):
    estate = built.but(unreachable=("m3",)).with_live(members=members(sick=["m3"])).setting(api_server_args={"v": 2})
    assert estate.problem().startswith("m1, m2: it cannot be taken out of service while etcd member m3")


def test_a_master_that_is_down_is_mended_first(built):
    estate = built.having("m3", cluster=None).with_live(members=members(sick=["m3"])).setting(api_server_args={"v": 2})
    assert estate.plays() == {"ailing_masters": ["m3"], "changing_masters": ["m1", "m2"]}


def test_a_member_whose_address_only_starts_the_same_is_another():
    states = {f"m{last}": builders.host(f"192.0.2.{last}") for last in (30, 31, 3)}
    built = Estate(tuple(states), (), states).setting(**builders.QUICK).applied()
    problem = built.with_live(members=built.live.members[:2]).having("m3", cluster=None).problem()
    assert problem.startswith("m3: this master is no longer a member of etcd,")


def test_two_members_at_one_address_are_refused(built):
    twice = built.with_live(members=[*members(), builders.member(IPS["m2"], name="stale")])
    assert twice.problem() == "etcd has 2 members at https://192.0.2.12:2380. Remove the stale ones with etcdctl."
