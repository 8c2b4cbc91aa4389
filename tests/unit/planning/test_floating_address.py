"""The address that floats between the masters, and its passing from kube-vip."""

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.settings import endpoint
from unit import builders
from unit.estate import MASTERS, gated, wiped

ADDRESS = "192.0.2.250"
MANIFEST = f"{layout.MANIFESTS_DIR}/kube-vip.yml"
TAKING_OVER = "Take the floating address over from kube-vip"


@pytest.fixture
def floating(blank):
    tools = blank.states["m1"].tools | {"keepalived": "/usr/sbin/keepalived"}
    for host in MASTERS:
        blank = blank.having(host, tools=tools)
    return blank.setting(floating_address=ADDRESS).applied()


def with_kube_vip(estate, **variables):
    variables = {"address": ADDRESS, "cp_enable": "true", "vip_arp": "true"} | variables
    for host in MASTERS:
        estate = estate.having(host, kube_vip={"manifest": MANIFEST, "pod": "kube-vip", "variables": variables})
    held = [*estate.states["m2"].addresses, builders.address(f"{ADDRESS}/24")]
    return estate.having("m2", addresses=held).setting(floating_address=ADDRESS)


def test_it_is_added_with_a_new_certificate_and_no_restart(built):
    estate = built.setting(floating_address=ADDRESS)
    assert estate.restarts() == {host: [layout.API_ADDRESS_UNIT] for host in MASTERS}
    [leaf] = estate.plan().hosts["m1"].work.leaves
    assert ADDRESS in leaf.profile.sans
    assert estate.plan().unclaimed == {"m1": ADDRESS}
    assert list(map(str, estate.changes("w1"))) == ["record the settings"]


def test_it_is_changed_and_removed_with_no_restart_of_a_component(floating):
    assert floating.plan().unclaimed == {}
    changed = floating.setting(floating_address="192.0.2.251")
    assert changed.restarts() == {host: [layout.API_ADDRESS_UNIT] for host in MASTERS}
    removed = floating.setting(floating_address=None)
    assert removed.restarts() == {}
    assert f"remove {layout.API_ADDRESS_CONFIG}" in map(str, removed.changes("m3"))


def test_clients_get_it_and_nodes_do_not():
    settings = builders.settings(floating_address="2001:db8::9")
    assert endpoint.for_clients(settings, "2001:db8::11") == "https://[2001:db8::9]:6443"
    assert str(endpoint.of(settings)) == layout.BALANCER_ENDPOINT
    assert endpoint.of_each_master(settings, {"m1": "2001:db8::11", "m2": "2001:db8::12"}) == {}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"floating_address": "198.51.100.9"}, "is on none of its networks (192.0.2.11/24)"),
        ({"floating_address": "192.0.2.12"}, "m2: the floating address 192.0.2.12 is its own"),
        ({"floating_address": "192.0.2.21"}, "w1: the floating address 192.0.2.21 is its own"),
        ({"floating_router_id": 7}, "has no effect unless slipway_floating_address is set"),
        ({"floating_address": ADDRESS, "api_server_args": {"bind-address": "192.0.2.11"}}, "slipway_floating_address"),
    ],
)
def test_an_address_that_cannot_float_is_refused(blank, settings, words):
    assert words in " ".join(blank.setting(**settings).problems())


def test_no_node_is_sent_to_an_address_that_the_same_run_takes_away(floating):
    moved = floating.setting(floating_address=None, api_balancer="external", api_endpoint="api.example.org")
    assert "Remove slipway_floating_address in a run of its own first" in moved.problem()


def test_kube_vip_leaves_all_masters_at_once_and_ahead_of_a_new_node(built):
    plan = wiped(with_kube_vip(built), "w2").plan()
    assert (plan.turns[0].title, list(plan.turns[0].hosts), plan.unclaimed) == (TAKING_OVER, list(MASTERS), {})
    said = list(map(str, plan.host_changes["m1"]))
    assert (said.count(f"remove {MANIFEST}"), said.count(f"start {layout.API_ADDRESS_UNIT}"), gated(plan)) == (1, 1, [])


@pytest.mark.parametrize("change", [{"limit": ("m1", "m2")}, {"unreachable": ("m3",)}])
def test_kube_vip_stays_while_a_master_is_missing(built, change):
    estate = with_kube_vip(built).but(**change)
    assert (estate.restarts(), "kube-vip still floats" in " ".join(estate.warnings())) == ({}, True)


@pytest.mark.parametrize("variable", ["svc_enable", "lb_enable", "bgp_enable"])
def test_a_kube_vip_that_has_other_work_is_not_stopped(built, variable):
    assert "kube-vip holds slipway_floating_address" in with_kube_vip(built, **{variable: "True"}).problem()
