"""What the end of a run says of pod traffic and DNS, from the nodes' answers."""

import pytest

from plugins.module_utils.steps import traffic
from plugins.plugin_utils.planning import traffic_check
from unit import builders

NODES = {"m1": ["10.244.0.0"], "w1": ["10.244.1.0"], "w2": ["10.244.2.0"]}


def tried(addresses=NODES, sources=None, unreachable=None, deaf=(), policies=False, largest=1450, old_mtu=None):
    targets = {"addresses": addresses, "node_ips": {}, "has_policies": policies}
    replies = {
        name: {
            "unreachable": dict.fromkeys((unreachable or {}).get(name, ()), "timed out"),
            "dns": "no answer" * (name in deaf),
            "paths": {"10.244.2.0": {"delay": 0, "wanted": 1450, "largest": largest if name == "w1" else 1450}},
            "old_mtu": old_mtu,
        }
        for name in sources or addresses
    }
    return [traffic_check.trial(name, targets, reply) for name, reply in replies.items()], targets


def failures(blank, cni="calico", hosts=None, settings=None, **case):
    leader = blank.but(artifacts=builders.artifacts(cni=cni)).setting(**settings or {}).context("m1")
    return traffic_check.failures(leader, *tried(**case), hosts or {})


@pytest.mark.parametrize(
    ("cni", "mode", "cause"),
    [
        ("calico", None, "calico needs 4789/udp open between them"),
        ("calico", "ipip", "calico needs 179/tcp and IP protocol 4 open between them"),
        ("flannel", None, "flannel needs 8472/udp open between them"),
        ("routed", None, "routed has no tunnel here, so the network between them must pass pods' own addresses"),
    ],
)
def test_a_silent_pair_is_named_once_with_the_likely_port(blank, cni, mode, cause):
    unreachable = {"w1": NODES["w2"], "w2": NODES["w1"]}
    lines = failures(
        blank, cni, hosts={"w2": "192.0.2.22"}, settings={"cni_encapsulation": mode}, unreachable=unreachable
    )
    assert lines[1:-1] == ["- w1 and 192.0.2.22 (node w2) (from w1, 10.244.2.0 on w2: timed out)"]
    assert lines[-1].startswith(cause)


@pytest.mark.parametrize(
    ("now", "fails"), [(NODES, True), ({"m1": NODES["m1"], "w1": NODES["w1"]}, False), (NODES | {"w2": ["new"]}, False)]
)
def test_a_node_that_went_down_or_a_pod_that_was_replaced_is_no_fault_of_the_network(blank, now, fails):
    trials, targets = tried(unreachable={"m1": NODES["w2"]})
    fresh = targets | {"addresses": now}
    valid = traffic_check.still_valid(trials, targets, fresh)
    assert bool(traffic_check.failures(blank.context("m1"), valid, fresh, {})) == fails


def test_dns_must_answer_unless_a_policy_may_be_why(blank):
    assert failures(blank, deaf=["w1"])[0].startswith("DNS does not answer on w1: no answer.")
    assert failures(blank, deaf=["w1"], policies=True) == []
    proof = traffic_check.outcome(*tried(deaf=["w1"], policies=True))
    assert not proof.dns_answers
    assert proof.lines[1].startswith("DNS was not checked on w1")


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({}, "between every pair of nodes."),
        ({"addresses": {"m1": NODES["m1"]}}, "With one node there is no traffic between nodes to check."),
        ({"sources": ["w1"]}, "2 of 3 pairs of nodes. The others were not checked - nodes outside this run try none."),
        ({"addresses": NODES | {"w1": [], "w2": []}}, "2 of 3 pairs of nodes. The others were not checked - a node"),
    ],
)
def test_it_says_what_was_not_checked(case, words):
    proof = traffic_check.outcome(*tried(**case))
    assert proof.dns_answers
    assert words in proof.lines[0]


def test_a_pair_that_loses_large_packets_fails_the_check(blank):
    assert failures(blank, largest=1000)[:2] == [
        "Large packets are lost between:",
        "- w1 and w2 (from w1 to 10.244.2.0, packets over 1000 bytes are lost, and 1450 should pass)",
    ]


def test_it_does_not_speak_for_a_node_that_is_down_and_names_what_is_left_to_do():
    lines = traffic_check.outcome(*tried(old_mtu={"pods": 2, "old": 1450, "new": 1400}), nodes=4).lines
    assert lines == (
        "Pod traffic passes between every pair of the 3 nodes that are up.",
        "Running pods keep the MTU 1450 until you restart them, and new ones get 1400: 6 on m1, w1, w2.",
    )


@pytest.mark.parametrize("count", [1, 2, 24, 25, 26, 60])
def test_a_node_tries_no_peer_twice_and_never_itself(count):
    addresses = {f"w{number:02}": ["an address"] for number in range(count)}
    for name in addresses:
        peers = traffic_check.Ring(addresses).peers(name)
        assert len(peers) == len(set(peers) - {name}) == min(count - 1, traffic_check.PEERS)


def test_in_a_large_cluster_every_node_is_tried_by_a_few():
    addresses = {f"w{number}": ["an address"] for number in range(300)}
    chosen = [traffic_check.Ring(addresses).peers(name) for name in addresses]
    assert set(map(len, chosen)) == {traffic_check.PEERS}
    assert {name for each in chosen for name in each} == set(addresses)


@pytest.mark.parametrize(
    ("notes", "wanted"),
    [
        ({"projectcalico.org/IPv4IPIPTunnelAddr": "10.244.9.1"}, ["10.244.9.1"]),
        ({"flannel.alpha.coreos.com/backend-type": "vxlan"}, ["10.244.1.0", "fd00:10:0:1::"]),
        ({"flannel.alpha.coreos.com/backend-type": "host-gw"}, []),
    ],
)
def test_a_node_answers_at_its_end_of_the_tunnel(notes, wanted):
    node = {"metadata": {"annotations": notes}, "spec": {"podCIDRs": ["10.244.1.0/24", "fd00:10:0:1::/64"]}}
    assert traffic.tunnel_addresses(node) == wanted
