"""Hosts whose addresses change."""

from dataclasses import replace

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.pki import certificates
from unit import builders
from unit.estate import CONTROL_PLANE, IPS, MASTERS, gated, wiped

NEW = {host: ip.replace("192.0.2", "198.51.100") for host, ip in IPS.items()}
TOGETHER = "Bring the control plane back at its new addresses"


def with_second(estate, host, ip):
    addresses = [*estate.states[host].addresses, builders.address(ip)]
    return estate.having(host, addresses=addresses).setting(host, node_ip=ip).setting(confirm="kubernetes")


def rebooted(estate, addresses):
    for host, ip in addresses.items():
        estate = estate.having(host, addresses=[builders.address(ip)], cluster=None, etcd={"trouble": "gone"})
    return estate.setting(confirm="kubernetes")


def peer_names(plan, host):
    shares = (turn.plans[host] for turn in plan.turns if host in turn.plans)
    return [leaf.profile.sans for own in shares for leaf in own.work.leaves if leaf.name == certificates.PEER]


@pytest.fixture
def moving(built):
    return with_second(with_second(built, "m2", "192.0.2.62"), "w2", "192.0.2.72")


def test_without_confirmation_the_run_shows_what_would_move(moving):
    assert moving.setting(confirm=None).problems() == [
        "m2: it would move from 192.0.2.12 to 192.0.2.62.",
        "w2: it would move from 192.0.2.22 to 192.0.2.72.",
        "slipway_confirm is not set, and must be the cluster's name. To go on, add -e slipway_confirm=kubernetes.",
    ]


def test_only_the_hosts_that_move_restart_and_a_master_passes_the_gate(moving):
    components = {host: [name for name in own if "." not in name] for host, own in moving.restarts().items()}
    assert components == {"m2": sorted(["etcd", *CONTROL_PLANE, "kubelet"]), "w2": ["kubelet"]}
    assert gated(moving.plan()) == [("changing_masters", "m2")]
    assert moving.plan().cluster.backends == ("192.0.2.11", "192.0.2.13", "192.0.2.62")


def test_a_member_keeps_the_address_that_it_calls_from_in_its_certificate(moving):
    [names] = peer_names(moving.plan(), "m2")
    assert {"192.0.2.12", "192.0.2.62"} <= names


def test_a_second_address_that_the_inventory_only_logs_in_by_moves_nothing(built):
    both = built.having("w1", addresses=[*built.states["w1"].addresses, builders.address("192.0.2.71")])
    assert both.but(ssh_targets={"w1": "192.0.2.71"}).plan().changing_hosts == []


def test_a_move_that_has_begun_is_finished_without_confirmation_and_blocks_other_playbooks(built):
    begun = built.having("w1", moving={"leaving": ["192.0.2.71"], "is_together": False})
    assert "record the end of the move" in map(str, begun.changes("w1"))
    assert "Run site.yml to finish it" in begun.but(operation="renew_certs").problem()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda estate: estate.but(limit=("m2", "w2")), "--limit leaves out m1, m3, w1"),
        (lambda estate: estate.but(unreachable=("m3",)), "this run lacks m3"),
        (lambda estate: wiped(estate, "w1"), "w1 would join"),
        (lambda estate: estate.setting(api_balancer="ipvs"), "so does the endpoint"),
        (lambda estate: estate.setting(encrypt_secrets=False), "so does slipway_encrypt_secrets"),
        (
            lambda estate: estate.setting(
                "m2",
                node_kubeadm_patches={
                    "kind": "ClusterConfiguration",
                    "apiServer": {"extraArgs": {"bind-address": "192.0.2.62"}},
                },
            ),
            "bind-address keeps it from serving both",
        ),
    ],
)
def test_a_move_that_could_not_end_does_not_begin(moving, change, words):
    assert words in " ".join(change(moving).problems())


def test_masters_cannot_swap_addresses(built):
    swapped = rebooted(built, {"m1": IPS["m2"], "m2": IPS["m1"]})
    assert "still know 192.0.2.12 as the host that moves to 192.0.2.11" in " ".join(swapped.problems())


def test_one_master_that_has_lost_its_address_moves_alone(built):
    plan = rebooted(built, {"m1": "192.0.2.61"}).plan()
    assert not plan.cluster.moves_together
    assert plan.vacated["w1"] == ["192.0.2.11:6443", "192.0.2.11:2379"]


def test_without_quorum_all_move_together_and_no_data_is_touched(built):
    plan = rebooted(built, NEW).plan()
    assert [list(turn.hosts) for turn in plan.turns if turn.title == TOGETHER and turn.plans] == [list(MASTERS)] * 3
    assert gated(plan) == []
    assert not [change for change in plan.host_changes["m1"] if "etcd's data" in change.subject]
    first, last = peer_names(plan, "m1")
    assert (first - last, NEW["m1"] in last) == ({IPS["m1"]}, True)
    assert "192.0.2.13:6443" in plan.vacated["w2"]


def test_the_endpoint_changes_with_a_move_of_all_and_is_recorded_last(built):
    plan = rebooted(built, NEW).setting(api_balancer="external", api_endpoint="198.51.100.9").plan()
    said = list(map(str, plan.host_changes["m1"]))
    assert said.index(f"write {layout.KUBELET_IDENTITY}") < said.index("record the settings")


def test_members_that_still_meet_by_their_old_addresses_stay_together(built):
    estate = built
    for host in MASTERS:
        record = replace(built.states[host].record, ips=[NEW[host]])
        moving = {"leaving": [IPS[host]], "is_together": True}
        estate = estate.having(host, record=record, moving=moving, addresses=[builders.address(NEW[host])])
    assert rebooted(estate, {host: NEW[host] for host in ("w1", "w2")}).plan().cluster.moves_together


def test_a_master_that_an_interrupted_run_brought_back_is_not_stopped_with_the_rest(built):
    estate = rebooted(built, NEW)
    for host in ("m1", "m2"):
        record = replace(built.states[host].record, ips=[NEW[host]])
        serving = {"cluster": built.states[host].cluster, "etcd": built.states[host].etcd, "components": {}}
        estate = estate.having(host, record=record, moving={"leaving": [IPS[host]], "is_together": True}, **serving)
    plan = estate.plan()
    assert [host for host in MASTERS if "stop the control plane" in map(str, plan.host_changes[host])] == ["m3"]
    assert [host for _, host in gated(plan)] == ["m1", "m2"]
