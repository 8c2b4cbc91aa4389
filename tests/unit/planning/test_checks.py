"""Ranges, clocks, ports and machines that are refused before any change."""

import pytest

from plugins.module_utils.shared import state
from unit import builders


@pytest.mark.parametrize(
    ("given", "start"),
    [
        ({"pod_cidr": "10.244.0.0/25"}, "slipway_pod_cidr 10.244.0.0/25 is too small: with a /24 for each, it holds 0"),
        ({"pod_cidr": "10.244.0.0/22"}, "slipway_pod_cidr 10.244.0.0/22 is too small: with a /24 for each, it holds 4"),
        ({"service_cidr": "10.96.0.0/29"}, "slipway_service_cidr 10.96.0.0/29 is too small"),
        ({"service_cidr": "10.96.0.0/11"}, "slipway_service_cidr 10.96.0.0/11 is too large"),
        (
            {"service_cidr": "10.244.8.0/24"},
            "slipway_pod_cidr 10.244.0.0/16 overlaps slipway_service_cidr 10.244.8.0/24",
        ),
        ({"pod_cidr": "10.244.0.0/16,fd00:10::/56"}, "slipway_pod_cidr 10.244.0.0/16,fd00:10::/56 and slipway_service"),
    ],
)
def test_unfit_ranges(blank, given, start):
    assert blank.setting(**given).problem().startswith(start)


def test_each_family_needs_room_for_all_nodes(blank):
    problems = blank.setting(**builders.DUAL_STACK | {"pod_cidr": "10.244.0.0/16,fd00:10::/63"}).problems()
    assert problems[-1].endswith("and there are 5. Choose a larger CIDR, or a larger slipway_node_prefix_ipv6.")


def test_a_join_counts_live_nodes_that_the_inventory_lacks(blank):
    full = blank.but(workers=("w1",)).setting(pod_cidr="10.244.0.0/22").applied()
    assert "it holds 4 nodes, and there are 5" in full.but(workers=("w2",)).problem()


def test_a_node_inside_a_range_is_refused(blank):
    assert blank.but(masters=("m1",), workers=()).having("m1", builders.host("10.96.0.7")).problem() == (
        "m1: slipway_node_ip 10.96.0.7 lies inside slipway_service_cidr 10.96.0.0/12. Choose another service CIDR."
    )


def test_every_node_inside_the_pod_range_is_named(blank):
    assert [each[:2] for each in blank.setting(pod_cidr="192.0.0.0/16").problems()] == list(blank.states)


def test_a_range_that_only_touches_the_nodes_network_warns(blank):
    [warning] = blank.setting(service_cidr="192.0.2.128/25").warnings()
    assert "its network 192.0.2.0/24 overlaps slipway_service_cidr 192.0.2.128/25" in warning


def test_a_bundle_with_no_network_leaves_the_host_s_own_alone(blank):
    estate = blank.having("w1", cni_configs=["10-mine.conflist"])
    assert "10-mine.conflist, of another network" in estate.problem()
    assert estate.but(artifacts=builders.artifacts(cni="none")).problems() == []


def test_only_the_routed_network_needs_one_segment(blank):
    estate = blank.having("w2", builders.host("198.51.100.22"))
    near, far = estate.problems()
    assert near.startswith("m1, m2, m3, w1: slipway_cni routed needs all nodes on one network segment")
    assert "198.51.100.22 is outside 192.0.2.0/24" in near
    assert far.startswith("w2: ")
    assert estate.but(artifacts=builders.artifacts(cni="none")).problems() == []


def test_the_segment_holds_for_live_nodes_outside_the_limit_too(built):
    estate = built.having("w3", builders.host("192.0.2.9/28")).but(workers=("w1", "w2", "w3"), limit=("w3",))
    assert "192.0.2.21 is outside 192.0.2.0/28" in estate.problem()


def test_a_controller_two_minutes_ahead_only_warns(blank):
    assert blank.having("w1", skew=-120).warnings() == [
        "w1: its clock is 2 min behind the controller's. Synchronise the clocks."
    ]


@pytest.mark.parametrize(("skew", "words"), [(-301, "5 min behind"), (3600, "60 min ahead of")])
def test_more_skew_than_the_backdating_is_refused(blank, skew, words):
    assert blank.having("m2", skew=skew).problem().startswith(f"m2: its clock is {words} the controller's")


def test_hosts_far_from_each_other_are_refused(blank):
    assert (
        blank.having("m1", skew=-200).having("m2", skew=200).problem().startswith("The clocks of m1 and m2 are 400 s")
    )


@pytest.mark.parametrize(("clock", "skew"), [(1000, 0), (1400, 0), (990, -10), (1430, 30)])
def test_a_slow_answer_is_not_skew(clock, skew):
    observed = vars(builders.host()) | {"time": clock}
    assert state.from_observation(observed, 1000, 1400).skew == skew


@pytest.mark.parametrize(("host", "port"), [("m1", 6443), ("m2", 2379), ("w1", 10250), ("w1", 7443)])
def test_a_port_in_use_is_named_with_its_program(blank, host, port):
    assert blank.having(host, listeners={str(port): "nginx"}).problem() == (
        f"{host}: port {port} is in use by nginx, and the node needs it. Stop that program."
    )


def test_a_worker_needs_no_masters_port_and_our_own_balancer_is_no_obstacle(blank):
    owned = ["/etc/systemd/system/slipway-balancer.service"]
    assert blank.having("w1", listeners={"2379": "etcd", "7443": "haproxy"}, owned=owned).problems() == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"machine": "riscv64"}, "its architecture is riscv64"),
        ({"cpus": 1}, "a master needs 2 CPUs, and it has 1"),
        ({"memory_mb": 1024}, "a master needs 1700 MB of memory, and it has 1024"),
        ({"tools": {"ip": "/sbin/ip"}}, "on Debian: iptables mount util-linux nftables."),
        ({"traces": ["/etc/kubernetes/kubelet.conf"]}, "a Kubernetes node that Slipway did not install"),
        ({"nameservers": {"/etc/resolv.conf": ["127.0.0.53"]}}, "has 127.0.0.53, which pods cannot use"),
    ],
)
def test_an_unfit_machine(blank, fields, words):
    problem = blank.having("m1", **fields).problem()
    assert problem.startswith("m1: ")
    assert words in problem


def test_small_workers_pass_and_small_masters_can_be_allowed(blank):
    estate = blank.having("w1", cpus=1).having("m1", cpus=1).setting("m1", ignore_preflight_errors="numcpu")
    assert estate.problems() == []


def test_a_newcomer_and_the_masters_try_each_others_addresses(built):
    estate = built.having("w2", builders.host("192.0.2.22"))
    tried = {host: [probe["host"] for probe in probes] for host, probes in estate.plan().probes.items()}
    assert tried == {"m1": ["w2"], "m2": ["w2"], "m3": ["w2"], "w1": ["w2"], "w2": ["m1", "m2", "m3"]}
    # The others' firewalls admit it only once it has registered.
    assert {port for probe in estate.plan().probes["w2"] for port in probe["ports"]} == {6443}
    assert built.plan().probes == {}
