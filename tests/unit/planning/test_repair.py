"""Masters that come back blank, and what else a live cluster may have that the inventory does not say."""

import pytest

from unit import builders
from unit.estate import Estate, order, wiped


def blanked(estate, *hosts):
    """Wiped, while the cluster still has their Nodes and members."""
    members = [each | {"healthy": each["name"] not in hosts, "trouble": "no answer"} for each in estate.live.members]
    return wiped(estate, *hosts).with_live(members=members)


@pytest.fixture(scope="module")
def five():
    states = {f"m{last}": builders.host(f"192.0.2.1{last}") for last in range(1, 6)}
    return Estate(tuple(states), (), states).setting(**builders.QUICK).applied()


def test_a_blank_master_under_its_old_name_joins_and_disturbs_no_other(built):
    estate = blanked(built, "m2")
    made = estate.plan()
    assert {host: each.verb for host, each in made.hosts.items() if each.verb != "keep"} == {"m2": "join"}
    assert (made.cluster.is_new_cluster, made.cluster.backends) == (False, ("192.0.2.11", "192.0.2.12", "192.0.2.13"))
    assert estate.applied().states["m2"].authorities == built.states["m1"].authorities


def test_two_blank_masters_of_five_join_in_turn(five):
    made = blanked(five, "m1", "m4").plan()
    assert (order(made)["founder"], order(made)["joining_masters"], made.cluster.leader) == ([], ["m1", "m4"], "m2")
    assert [made.hosts[host].blank_masters for host in ("m1", "m4")] == [("192.0.2.14",), ()]


def test_a_blank_master_waits_for_another_that_is_down(five):
    estate = blanked(five, "m1", "m4").but(unreachable=("m4",))
    assert estate.problem().startswith("m1: it cannot join while etcd member m4")


def test_a_blank_master_at_another_address_is_not_taken_for_the_old_one(built):
    problem = blanked(built, "m2").having("m2", builders.host("192.0.2.19")).problem()
    assert problem.startswith("m2: the cluster already has a node m2, at 192.0.2.12. Remove that node first")


def test_a_master_that_left_the_inventory_is_reported_and_stays_a_backend(five):
    estate = five.but(masters=("m1", "m2", "m3"))
    assert estate.warnings() == [
        "The cluster has nodes that the inventory lacks: m4, m5. They stay until they are removed."
    ]
    assert (estate.plays(), len(estate.plan().cluster.backends)) == ({}, 5)


@pytest.mark.parametrize("name", ["kube-apiserver.yaml.old", "etcd.yaml~", "kube-scheduler.yml"])
def test_a_stray_copy_of_a_manifest_is_refused(built, name):
    real = [f"/etc/kubernetes/manifests/{each}" for each in ("etcd.yaml", "kube-apiserver.yaml", "kube-vip.yaml")]
    assert built.having("m2", traces=real).problems() == []
    assert built.having("m2", traces=[*real, f"/etc/kubernetes/manifests/{name}"]).problem() == (
        f"m2: the kubelet also loads /etc/kubernetes/manifests/{name}, which may hide the real manifest. Move it out of"
        " that directory."
    )
