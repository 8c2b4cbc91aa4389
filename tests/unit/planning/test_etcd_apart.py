"""Plans for etcd on hosts of its own."""

import pytest

from plugins.module_utils.shared import layout
from unit import builders
from unit.estate import CONTROL_PLANE, IPS, Estate, gated, order, shares, wiped
from unit.operations.test_upgrading import artifacts, with_nodes

MEMBERS = {f"e{number}": f"192.0.2.{30 + number}" for number in range(1, 5)}
UNIT = f"{layout.UNIT_DIR}/{layout.ETCD_UNIT}"
BLANK = Estate(
    masters=("m1", "m2"),
    workers=("w1",),
    etcd=("e1", "e2", "e3"),
    states={host: builders.host(ip) for host, ip in (IPS | MEMBERS).items()},
)


@pytest.fixture(scope="module")
def apart():
    return BLANK.applied()


def steps(estate):
    made = estate.plan()
    return [(host, shares(made, "etcd_hosts")[host].member_step) for host in order(made)["etcd_hosts"]]


def without(estate, *hosts):
    ips = [MEMBERS[host] for host in hosts]
    members = [member | {"healthy": member["id"] not in ips, "trouble": "no answer"} for member in estate.live.members]
    return estate.with_live(members=members).but(unreachable=hosts)


def test_etcd_is_founded_before_the_cluster_and_two_masters_are_enough():
    assert steps(BLANK) == [("e1", "init"), ("e2", "join"), ("e3", "join")]
    assert BLANK.warnings() == []
    external = BLANK.context("m1").documents.cluster["etcd"]["external"]
    assert external["endpoints"] == [f"https://{MEMBERS[host]}:2379" for host in BLANK.etcd]


def test_a_host_of_etcd_gets_no_kubelet_and_no_ca_key():
    changes = " ".join(map(str, BLANK.changes("e2")))
    assert ("kubelet" in changes, "ca.key" in changes, UNIT in changes) == (False, False, True)


def test_a_second_run_changes_nothing(apart):
    assert {host: own.all_changes for host, own in apart.plan().hosts.items() if own.all_changes} == {}


def test_a_group_that_is_the_masters_changes_nothing(built):
    assert Estate(etcd=built.masters).plan().hosts["m2"].changes == Estate().plan().hosts["m2"].changes
    assert built.but(etcd=built.masters).plays() == {}


def test_a_live_cluster_keeps_etcd_on_its_masters(built):
    estate = built.but(etcd=("e1",)).having("e1", builders.host(MEMBERS["e1"]))
    assert (estate.plays(), "so e1 of the group etcd get none" in estate.warnings()[0]) == ({}, True)


def test_a_new_member_joins_and_then_only_the_control_planes_restart(apart):
    grown = apart.but(etcd=tuple(MEMBERS))
    assert steps(grown) == [("e4", "join")]
    assert grown.restarts() == {"m1": CONTROL_PLANE, "m2": CONTROL_PLANE, "e4": ["containerd.service", "etcd.service"]}


def test_a_host_that_came_back_blank_joins_again_and_no_other_is_touched(apart):
    estate = wiped(without(apart, "e2").but(unreachable=()), "e2")
    assert (steps(estate), estate.restarts()) == ([("e2", "join")], {"e2": ["containerd.service", "etcd.service"]})


def test_a_changed_flag_restarts_each_member_behind_the_gate(apart):
    patch = {"kind": "ClusterConfiguration", "etcd": {"local": {"extraArgs": {"snapshot-count": "5000"}}}}
    estate = apart.setting(kubeadm_patches=patch)
    assert gated(estate.plan()) == [("etcd_hosts", host) for host in apart.etcd]
    assert estate.restarts() == {host: [layout.ETCD_UNIT] for host in apart.etcd}
    assert "it cannot be taken out of service while etcd member e3" in without(estate, "e3").problem()


def test_a_member_that_is_off_stays_in_the_api_servers_list(apart):
    assert without(apart, "e3").plays() == {}


def test_an_upgrade_gives_the_members_the_new_etcd():
    old = BLANK.but(artifacts=artifacts("1.33.4", etcd="3.6.4-0")).applied().with_live(version="v1.33.4")
    newer = with_nodes(old, version="v1.33.4").but(operation="upgrade", artifacts=artifacts("1.34.3"))
    assert steps(newer) == [(host, "update") for host in BLANK.etcd]
    assert "unpack registry.k8s.io/etcd:3.6.5-0" in map(str, shares(newer.plan(), "etcd_hosts")["e1"].all_changes)


def test_an_etcd_that_is_there_already_is_refused():
    assert "e2: it has an etcd that Slipway did not install" in BLANK.having("e2", traces=[layout.ETCD_DIR]).problem()


def test_no_etcd_is_founded_while_a_host_of_it_is_unreachable():
    assert "may hold the cluster's data" in BLANK.but(unreachable=("e3",)).problem()


def test_an_inventory_without_the_group_is_refused(apart):
    assert "etcd cannot move on a live cluster" in apart.but(etcd=()).problem()
