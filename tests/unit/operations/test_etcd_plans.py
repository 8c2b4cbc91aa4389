"""Plans for members that are damaged or full, and for inventories and hosts that the cluster has left behind."""

import pytest

from plugins.module_utils.shared import etcd_members, layout
from unit import builders, reports
from unit.estate import IPS, Estate, order, wiped
from unit.operations.test_removal import dead
from unit.operations.test_upgrading import artifacts

STATUS = {"version": "3.6.5", "size": 10, "size_in_use": 5, "quota": 100, "has_leader": True, "alarms": []}


@pytest.fixture
def watched(built):
    estate = built.with_live(dns=built.live.dns | {"ready": 2})
    for host in built.masters:
        estate = estate.having(host, etcd=STATUS | {"leads": host == "m1", "members": built.live.members})
    return estate


def with_status(estate, **fields):
    for host in estate.masters:
        estate = estate.having(host, etcd=estate.states[host].etcd | fields)
    return estate


def damaged(estate, *hosts, cause="it exits"):
    estate = dead(estate, *hosts).but(unreachable=())
    for host in hosts:
        estate = estate.having(host, cluster=None, member_damage=cause, etcd={"trouble": "no answer"})
    return estate


def report(estate):
    return reports.status(estate, has_drift=False)


def test_defrag_compacts_once_and_takes_the_leader_last(watched):
    made = watched.but(operation="defrag", artifacts=None).plan()
    assert [(host, list(map(str, made.hosts[host].all_changes))) for host in order(made)["defragmenting"]] == [
        ("m2", ["compact etcd", "defragment etcd"]),
        ("m3", ["defragment etcd"]),
        ("m1", ["defragment etcd"]),
    ]


def test_with_a_master_down_only_a_full_cluster_is_defragmented(watched):
    estate = dead(watched, "m3").but(operation="defrag")
    assert "it cannot be taken out of service while etcd member m3" in estate.problem()
    full = with_status(estate, alarms=["NOSPACE"])
    assert "clear the alarm NOSPACE" in map(str, full.plan().hosts["m1"].all_changes)
    assert full.warnings()[0].startswith("Not defragmented, for they are down or outside this run: m3")


def test_status_warns_before_the_quota_and_fails_at_it(watched):
    assert (report(watched)["notes"], report(watched)["etcd"][0]["quota"]) == ([], 100)
    nearly = report(with_status(watched, size=70))
    assert (nearly["healthy"], nearly["notes"][0][:39]) == (True, "m1: etcd has used 70% of its quota of 0")
    assert (
        "NOSPACE. Delete objects that are no longer needed, and run defrag.yml"
        in report(with_status(watched, alarms=["NOSPACE"]))["problems"][0]
    )


def test_a_damaged_member_is_replaced_by_site_alone_and_nothing_else_restarts(watched):
    estate = damaged(watched, "m1")
    assert (estate.plays(), estate.restarts()) == ({"ailing_masters": ["m1"]}, {"m1": sorted(layout.STATIC_PODS)})
    assert "m1: its etcd member is damaged (it exits)" in report(estate)["problems"][0]
    assert "replace" not in estate.but(operation="renew_certs").plan().hosts["m1"].changes


def test_no_member_is_replaced_without_the_quorum_of_the_others(watched):
    estate = damaged(watched, "m1", "m2").having("m3", cluster=None, etcd=STATUS | {"has_leader": False})
    assert estate.restarts() == {}
    assert "the other members of etcd have no quorum. Repair them and run again, or restore" in estate.warnings()[-1]


def test_a_master_that_serves_an_empty_cluster_of_its_own_is_not_believed(watched):
    members = [
        each | {"healthy": False, "damage": "it leads"} if each["name"] == "m1" else each
        for each in watched.live.members
    ]
    empty = builders.live_cluster(nodes={}, members=watched.live.members[:1], stored={}, dns=watched.live.dns)
    estate = watched.with_live(members=members).having("m1", cluster=empty)
    made = estate.plan()
    assert (made.cluster.leader, order(made)["ailing_masters"], len(made.cluster.backends)) == ("m2", ["m1"], 3)
    assert order(estate.but(operation="backup").plan())["backing_up"] != ["m1"]
    undecided = watched.having("m1", cluster=empty)
    assert "The masters serve different clusters of etcd" in undecided.problem()


def test_a_removed_master_that_is_back_with_its_disk_is_not_joined_and_can_be_reset(watched):
    estate = damaged(watched, "m3", cause=etcd_members.REMOVED).with_live(members=watched.live.members[:2])
    assert estate.problem().startswith("m3: this master is no longer a member of etcd, which to m1 is m1, m2.")
    assert order(estate.but(operation="reset", limit=("m3",)).setting(confirm="kubernetes").plan())["leaving"] == ["m3"]


def test_an_inventory_that_lacks_a_master_neither_upgrades_nor_resets_nor_drops_it(watched):
    old = watched.but(masters=("m1", "m2")).setting(confirm="kubernetes")
    assert "The inventory lacks the masters m3" in old.but(operation="reset").problem()
    assert "The inventory lacks the masters m3" in old.but(operation="upgrade", artifacts=artifacts("1.34.4")).problem()
    for has_leader in (True, False):
        down = with_status(old, has_leader=has_leader).having("m1", cluster=None).having("m2", cluster=None)
        assert IPS["m3"] in down.plan().cluster.backends


def test_a_host_that_lost_its_ledger_is_named_and_never_taken_for_blank(watched):
    def lost(estate, host):
        return wiped(estate, host).having(host, traces=[layout.KUBELET_CONF], has_lost_ledger=True)

    words = f"Slipway installed this node, but {layout.LEDGER} is gone"
    assert words in lost(watched, "w1").problem()
    assert words in report(lost(watched, "w1"))["problems"][0]
    alone = lost(Estate(("m1",), ()).applied(), "m1")
    assert (words in alone.problem(), order(alone.attempt()).get("founder")) == (True, None)
