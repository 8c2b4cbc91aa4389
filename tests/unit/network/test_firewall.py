"""Who may reach the inner ports. The real nft judges the table, and test_firewall.py in the scenarios sends packets."""

import ipaddress
import json
import os
import subprocess

import pytest

from plugins.module_utils.network import ruleset
from plugins.module_utils.shared import layout, source_addresses
from plugins.module_utils.unattended import firewall as agent
from unit import builders
from unit.estate import MASTERS, arguments, order


def job_of(estate, host):
    return json.loads(estate.files(host)[layout.FIREWALL_CONFIG].content)


def test_all_but_the_api_and_the_node_ports_is_inner(blank):
    estate = blank.setting(firewall_sources="198.51.100.0/24, 2001:db8::7")
    job = job_of(estate, "m1")
    assert {"2379-2380/tcp", "10250/tcp", "10256/tcp", "10257/tcp"} <= set(job["ports"])
    assert not {"6443/tcp", "30000-32767/tcp"} & set(job["ports"])
    assert job["sources"] == ["10.244.0.0/16", "198.51.100.0/24", "2001:db8::7/128"]
    assert job_of(blank, "w1")["ports"] == ["10249/tcp", "10250/tcp", "10256/tcp"]
    assert "10256/tcp" not in job_of(blank.setting(cloud_provider="external"), "w1")["ports"]
    assert "4789/udp" in job_of(blank.but(artifacts=builders.artifacts(cni="calico")), "w1")["ports"]


@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
def test_a_thousand_nodes_take_as_many_rules_as_one(blank):
    def loaded(hosts):
        command = ["unshare", "--net", "sh", "-c", "nft --file - && nft --json list ruleset"]
        listed = subprocess.check_output(command, input=ruleset.text(job, hosts), text=True)
        return json.loads(listed)["nftables"]

    job = job_of(blank.having("m1", firewall="ufw"), "m1") | {"ports": ["2379-2380/tcp", "4789/udp", "4"]}
    # Apart from each other, and one inside the pod CIDR, which overlaps.
    many = [str(ipaddress.ip_address("172.16.0.1") + 2 * index) for index in range(1000)] + ["10.244.1.1"]
    one, all_ = loaded(many[:1]), loaded(many)
    assert sum("rule" in entry for entry in all_) == sum("rule" in entry for entry in one) == 10
    assert sum(len(entry["set"].get("elem", ())) for entry in all_ if "set" in entry) == 1001


def test_a_new_worker_changes_no_other_host(built):
    estate = built.having("w3", builders.host("192.0.2.23")).but(workers=(*built.workers, "w3"))
    assert [host for host, own in estate.plan().hosts.items() if own.verb != "keep"] == ["w3"]


def test_a_new_master_is_admitted_first_also_outside_the_limit(built):
    estate = built.having("m4", builders.host("192.0.2.14")).but(masters=(*MASTERS, "m4"))
    assert order(estate.but(limit=["m4"]).plan())["admitting"] == list(MASTERS)
    # Their own turns come after it has joined.
    assert order(estate.setting(api_server_args={"v": 3}).plan())["admitting"] == list(MASTERS)
    assert order(estate.plan())["admitting"] == []


def test_a_master_that_leaves_is_shut_out_and_one_that_is_away_is_not(built):
    second = [builders.address("192.0.2.113"), builders.address("192.0.2.13")]
    estate = built.having("m3", addresses=second).applied()
    assert estate.but(unreachable=["m3"]).attempt().cluster.peers["192.0.2.13"] == ["192.0.2.113", "192.0.2.13"]
    removal = estate.setting(remove="m3", confirm="kubernetes").but(operation="remove_node").plan()
    [(peers, _)] = arguments(removal, "Update the balancer and the firewall")
    assert list(peers) == ["192.0.2.11", "192.0.2.12"]


def test_whoever_would_be_shut_out_is_named_before(blank):
    open_ = blank.setting(firewall="leave").applied().but(common=blank.common)
    own = ["127.0.0.1", "192.0.2.12", "192.0.2.21", "10.244.3.3"]
    estate = open_.having(
        "m1", clients={"2379": [*own, "198.51.100.9"], "10250": ["198.51.100.8"], "179": ["192.0.2.1"]}
    )
    assert estate.problem().startswith("m1: 198.51.100.9 is connected to its port 2379, which will admit only")
    [warning] = estate.setting(firewall_sources="198.51.100.9").warnings()
    assert warning.startswith("m1: 198.51.100.8 is connected to its port 10250")


def test_leave_takes_the_service_away(built):
    assert not [path for path in built.setting(firewall="leave").applied().states["m1"].owned if "firewall" in path]


def test_a_kubelet_cannot_name_a_network_as_its_own():
    annotations = {
        "slipway.kubernetes/source-addresses": "0.0.0.0/0,192.0.2.0/24,::/0,2001:db8::/64,} accept,192.0.2.9,fe80::1%}",
        "projectcalico.org/IPv4Address": "198.51.100.5/24",
    }
    addresses = [{"type": "InternalIP", "address": "192.0.2.21"}, {"type": "Hostname", "address": "w1"}]
    node = {"metadata": {"annotations": annotations}, "status": {"addresses": addresses}}
    assert agent.sources_of(node) == ["192.0.2.21/32", "192.0.2.9/32", "198.51.100.5/32", "2001:db8::/64"]


@pytest.mark.parametrize(
    ("held", "sources"),
    [
        (["192.0.2.5", "192.0.2.11", "192.0.2.100", "192.0.2.101/32", "2001:db8::5"], ["192.0.2.11", "192.0.2.5"]),
        (["198.51.100.2", builders.address("192.0.2.11/32", device="lo")], ["192.0.2.11", "198.51.100.2"]),
        (["10.0.2.15", builders.address("192.0.2.11", device="eth1")], ["192.0.2.11"]),
    ],
    ids=["a second address", "a loopback address", "a NAT beside it"],
)
def test_a_host_is_admitted_by_the_addresses_that_it_sends_from(held, sources):
    state = builders.host(*held)
    assert source_addresses.of_host(["192.0.2.11"], state.addresses, state.default_routes) == sources
