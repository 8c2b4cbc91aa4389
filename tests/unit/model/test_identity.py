"""A node's name and address."""

import pytest

from unit import builders
from unit.estate import Estate


def with_workers(states, **fields):
    return Estate(("m1",), tuple(states), {"m1": builders.host("192.0.2.11"), **states}, **fields)


def behind_nat(ip):
    return builders.host("10.0.2.15", builders.address(ip, device="eth1"))


def test_upper_case_is_lowered_everywhere():
    estate = Estate(("Master-A",), (), {"Master-A": builders.host("192.0.2.11")})
    assert estate.plan().nodes["Master-A"].name == "master-a"
    assert list(estate.plan().marks) == ["master-a"]
    assert "Master-A" not in str(estate.written("Master-A"))


def test_an_underscore_is_refused_and_can_be_overridden():
    estate = with_workers({"work_1": builders.host("192.0.2.21")})
    assert estate.problem() == (
        "work_1: its inventory name work_1 is not a DNS name. Use letters, digits, hyphens and dots."
        " Give the node a name with slipway_node_name."
    )
    assert estate.setting("work_1", node_name="work-1").plan().nodes["work_1"].name == "work-1"


@pytest.mark.parametrize(("host", "name"), [("n1.lab.example", "n1.lab.example"), ("192.0.2.21", "n1")])
def test_the_hostname_serves_only_where_the_inventory_has_an_address(host, name):
    assert with_workers({host: builders.host("192.0.2.21", hostname="N1")}).plan().nodes[host].name == name


def test_localhost_names_no_node():
    estate = with_workers({"192.0.2.21": builders.host("192.0.2.21", hostname="localhost.localdomain")})
    assert "its hostname localhost.localdomain cannot name a node" in estate.problem()


def test_a_joined_node_keeps_its_name_when_the_inventory_spells_it_otherwise(built):
    estate = built.having("w1.lab.example", built.states["w1"]).but(workers=("w1.lab.example", "w2"))
    assert estate.plan().nodes["w1.lab.example"].name == "w1"
    assert estate.plays() == {}


def test_a_rename_is_refused(built):
    problem = built.setting("w1", node_name="w1.lab.example").problem()
    assert problem.startswith("w1: slipway_node_name w1.lab.example differs from w1, under which it joined.")


@pytest.mark.parametrize(("hosts", "name"), [(("192.0.2.21", "192.0.2.22"), "node"), (("Node1", "node1"), "node1")])
def test_cloned_hostnames_and_names_that_differ_in_case_are_duplicates(hosts, name):
    states = {host: builders.host(f"192.0.2.2{n}", hostname="node") for n, host in enumerate(hosts, 1)}
    assert with_workers(states).problem().startswith(f"{', '.join(hosts)} would share the node name {name}.")


def test_a_name_that_the_live_cluster_has_elsewhere_is_refused(built):
    problem = built.having("w2", builders.host("192.0.2.99")).problem()
    assert problem.startswith("w2: the cluster already has a node w2, at 192.0.2.22.")


def test_an_address_that_a_live_node_has_is_refused(built):
    problem = built.having("w3", builders.host("192.0.2.22")).but(workers=("w1", "w3")).problem()
    assert problem.startswith("w3: the cluster's node w2 has the address 192.0.2.22.")


@pytest.mark.parametrize("target", ["bastion-alias", "203.0.113.5", "127.0.0.1", "192.0.2.21:2222"])
def test_an_ssh_target_that_the_host_does_not_own_reaches_no_file(blank, target):
    estate = blank.but(ssh_targets=dict.fromkeys(blank.states, target))
    assert estate.plan().nodes["w1"].ips == ("192.0.2.21",)
    assert estate.written("m1") == blank.written("m1")


def test_hosts_that_share_a_nat_address_are_refused():
    estate = Estate(("m1",), ("w1",), {"m1": behind_nat("192.0.2.11"), "w1": behind_nat("192.0.2.21")})
    assert estate.problem().startswith("m1, w1 would share the address 10.0.2.15.")
    chosen = estate.but(ssh_targets={"m1": "192.0.2.11"}).setting("w1", node_ip="192.0.2.21")
    assert [node.ip for node in chosen.plan().nodes.values()] == ["192.0.2.11", "192.0.2.21"]
    assert "10.0.2.15" not in str([chosen.written("m1"), chosen.written("w1")])


def test_a_floating_address_is_not_taken(blank):
    assert blank.having("m1", builders.host("192.0.2.100/32", "192.0.2.11")).plan().nodes["m1"].ips == ("192.0.2.11",)


def test_a_floating_address_that_comes_later_changes_nothing(built):
    addresses = [*built.states["m1"].addresses, builders.address("192.0.2.100")]
    assert built.having("m1", addresses=addresses).but(ssh_targets={"m1": "192.0.2.100"}).plays() == {}


@pytest.mark.parametrize(
    ("networks", "ips"),
    [
        (builders.DUAL_STACK, ("192.0.2.11", "2001:db8::11")),
        (builders.DUAL_STACK_IPV6_FIRST, ("2001:db8::11", "192.0.2.11")),
        (builders.IPV6_ONLY, ("2001:db8::11",)),
    ],
)
def test_addresses_follow_the_ranges_families_and_are_never_temporary(networks, ips):
    state = builders.host("192.0.2.11", builders.address("2001:db8::abcd", temporary=True), "2001:db8::11")
    estate = Estate(("m1",), (), {"m1": state}).setting(**networks)
    assert estate.plan().nodes["m1"].ips == ips
    assert estate.applied().plays() == {}


def test_a_family_that_the_host_lacks_is_refused():
    assert (
        "m1: it has no default route with an IPv6 address" in with_workers({}).setting(**builders.IPV6_ONLY).problem()
    )


def test_an_address_that_the_host_lacks_is_refused(blank):
    assert blank.setting("w1", node_ip="192.0.2.99").problem() == (
        "w1: slipway_node_ip 192.0.2.99 is not an address of this host. It has 192.0.2.21."
    )


def test_only_site_changes_a_joined_nodes_address(built):
    renewing = built.but(operation="renew_certs")
    both = renewing.having("w1", addresses=list(map(builders.address, ["192.0.2.21", "192.0.2.99"])))
    assert "192.0.2.99 differs from 192.0.2.21" in both.setting("w1", node_ip="192.0.2.99").problem()
    moved = renewing.having("m2", addresses=[builders.address("192.0.2.99")])
    assert moved.problem() == (
        "m2: it joined with the address 192.0.2.12, which it no longer has. Go back to that address, or run site.yml to"
        " move it to 192.0.2.99."
    )


@pytest.mark.parametrize(
    ("workers", "expected"), [(("w1",), ["w1"]), (("m2", "w1"), ["m2", "w1"]), ((), ["m1", "m2", "m3"])]
)
def test_who_runs_workloads(blank, workers, expected):
    assert [host for host, node in blank.but(workers=workers).plan().nodes.items() if node.runs_workloads] == expected
