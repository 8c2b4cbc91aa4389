"""The routes, rules and CNI file of the routed network."""

from plugins.module_utils import routed_agent

NODES = {
    "a": (["10.77.0.0/24", "fd00:10::/64"], ["192.0.2.1", "2001:db8::1"]),
    "b": (["fd00:10:0:1::/64", "10.77.1.0/24"], ["192.0.2.2", "192.0.2.200", "2001:db8::2"]),
    "no range yet": ([], ["192.0.2.3"]),
    "no address yet": (["10.77.3.0/24"], []),
}


def test_each_other_nodes_range_goes_through_its_first_address_of_that_family():
    assert routed_agent.wanted_routes(NODES, "a", 4) == {"10.77.0.0/24": None, "10.77.1.0/24": "192.0.2.2"}
    assert routed_agent.wanted_routes(NODES, "a", 6) == {"fd00:10::/64": None, "fd00:10:0:1::/64": "2001:db8::2"}


def test_only_pod_traffic_that_leaves_the_cluster_is_masqueraded():
    assert routed_agent.firewall_rules("10.77.0.0/16", ["192.0.2.1"]).split("\n") == [
        "*nat",
        ":SLIPWAY-MASQUERADE -",
        "-A SLIPWAY-MASQUERADE ! -s 10.77.0.0/16 -j RETURN",
        "-A SLIPWAY-MASQUERADE -d 10.77.0.0/16 -j RETURN",
        "-A SLIPWAY-MASQUERADE -d 192.0.2.1 -j RETURN",
        "-A SLIPWAY-MASQUERADE -j MASQUERADE --random-fully",
        "COMMIT",
        "*filter",
        ":SLIPWAY-FORWARD -",
        "-A SLIPWAY-FORWARD -s 10.77.0.0/16 -j ACCEPT",
        "-A SLIPWAY-FORWARD -d 10.77.0.0/16 -j ACCEPT",
        "COMMIT",
        "",
    ]


def test_pods_get_an_address_and_a_default_route_of_each_family():
    link, ports = routed_agent.cni_config(NODES["a"][0], 1400)["plugins"]
    assert (link["type"], link["mtu"], ports["type"]) == ("ptp", 1400, "portmap")
    assert link["ipam"]["ranges"] == [[{"subnet": "10.77.0.0/24"}], [{"subnet": "fd00:10::/64"}]]
    assert link["ipam"]["routes"] == [{"dst": "0.0.0.0/0"}, {"dst": "::/0"}]


def test_a_node_is_known_by_its_internal_addresses():
    addresses = [{"type": "ExternalIP", "address": "203.0.113.1"}, {"type": "InternalIP", "address": "192.0.2.1"}]
    node = {"spec": {"podCIDRs": ["10.77.0.0/24"]}, "status": {"addresses": addresses}}
    assert routed_agent.summary(node) == (["10.77.0.0/24"], ["192.0.2.1"])
    assert routed_agent.summary({"spec": {}, "status": {}}) == ([], [])


def test_the_cni_file_is_written_only_when_it_differs(tmp_path):
    path = tmp_path / routed_agent.CNI_FILE
    routed_agent.sync_cni_file(str(tmp_path), "old")
    first = path.stat().st_ino
    routed_agent.sync_cni_file(str(tmp_path), "old")
    assert path.stat().st_ino == first
    routed_agent.sync_cni_file(str(tmp_path), "new")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "new")
