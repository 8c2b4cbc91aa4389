"""What a host needs for its pod network: packages, ports, a kernel, a firewall and quiet network managers."""

import configparser
import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from plugins.module_utils.network import firewall
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils.cni import upstream_cni
from plugins.plugin_utils.controller import sourcing
from plugins.plugin_utils.formats import manifest
from plugins.plugin_utils.planning import fixed_settings
from unit import builders, networks, programs

RUNNING = Unit(exists=True, active=True, enabled=True)
NM_FILE, NETWORKD_FILE = "/etc/NetworkManager/conf.d/zz-slipway.conf", "/etc/systemd/network/00-slipway.network"


def on(estate, cni, **fields):
    return estate.but(artifacts=builders.artifacts(cni=cni, **fields))


def without(estate, *tools, **fields):
    held = {name: path for name, path in estate.states["w1"].tools.items() if name not in tools}
    return estate.having("w1", tools=held, **fields)


def installs(estate):
    return [each.subject for each in estate.changes("w1") if each.verb == "install package"]


@pytest.mark.parametrize(
    ("cni", "given", "manager", "wanted"),
    [
        ("routed", {}, "apt-get", ["iproute2", "iptables", "nftables"]),
        ("calico", {}, "dnf", ["iproute", "iptables", "nftables", "ipset"]),
        ("flannel", {"kube_proxy_mode": "ipvs"}, "zypper", ["iproute2", "iptables", "nftables", "ipset", "ipvsadm"]),
        ("routed", {"kube_proxy_mode": "nftables", "runtime": "crio"}, "apt-get", "iproute2 iptables nftables podman"),
    ],
)
def test_online_the_missing_packages_are_installed(blank, cni, given, manager, wanted):
    estate = without(on(blank, cni, offline=False).setting(**given), *builders.TOOLS[:2], *builders.TOOLS[6:])
    wanted = wanted.split() if isinstance(wanted, str) else wanted
    assert installs(estate.having("w1", package_manager=manager)) == wanted


@pytest.mark.parametrize(("offline", "can_install"), [(True, True), (False, False)])
def test_where_none_can_be_installed_they_are_named(blank, offline, can_install):
    estate = on(blank, "calico", offline=offline)
    assert without(estate, "ip", "iptables", can_install=can_install).problem() == (
        "w1: it lacks ip, iptables. Install the packages that hold them; on Debian: iproute2 iptables."
    )
    assert "set slipway_firewall to leave" in without(estate, "nft", can_install=can_install).problem()
    assert without(estate.setting(firewall="leave"), "nft", can_install=can_install).warnings() == [
        "w1: it lacks nft, so a reset would leave rules behind. Install the packages that hold them; on Debian:"
        " nftables."
    ]


def test_a_node_that_serves_is_not_given_what_only_a_reset_needs(blank):
    assert installs(without(on(blank, "calico", offline=False).applied(), "ipset")) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
def test_addresses_and_routes_are_read_without_ip():
    setup = """
        ip link add a0 mtu 1400 type veth peer name b0; ip link set a0 up; ip link set b0 up
        ip address add 192.0.2.5/24 dev a0; ip address add 192.0.2.6/24 dev a0
        ip address add 198.51.100.1 peer 198.51.100.2 dev b0; ip address add 2001:db8::5/64 dev b0 nodad
        ip route add default via 198.51.100.2 metric 50 src 198.51.100.1
        ip route add default metric 10 nexthop via 192.0.2.1 nexthop via 192.0.2.2
        ip route add default via 192.0.2.9 table 7; ip -6 route add unreachable default metric 9
        ip -6 route add default via 2001:db8::1
        exec "$0" -c 'import json; from plugins.module_utils.network import netlink as n
print(json.dumps({"addresses": list(map(vars, n.addresses())), "default_routes": n.default_routes()}))'
    """
    seen = json.loads(subprocess.check_output(["unshare", "-n", "sh", "-ec", setup, sys.executable], cwd=programs.ROOT))
    assert sorted(tuple(each.values()) for each in seen["addresses"]) == [
        ("192.0.2.5", 24, "a0", 1400, False),
        ("192.0.2.6", 24, "a0", 1400, False),
        ("198.51.100.1", 32, "b0", 1500, False),
        ("2001:db8::5", 64, "b0", 1500, False),
    ]
    assert [tuple(each.values()) for each in seen["default_routes"]] == [
        *((4, "a0", None), (4, "b0", "198.51.100.1"), (6, "b0", None))
    ]


@pytest.mark.parametrize(
    ("cni", "mode", "port"),
    [("flannel", None, 8081), ("calico", None, 9099), ("calico", "none", 179), ("cilium", None, 4240)],
)
def test_a_port_of_the_network_must_be_free(blank, cni, mode, port):
    taken = blank.having("w1", listeners={str(port): "java"})
    assert on(taken, cni).setting(cni_encapsulation=mode).problem().startswith(f"w1: port {port} is in use by java")
    assert taken.problems() == []


def test_calico_needs_its_kernel_on_a_new_node(blank):
    estate = on(blank, "calico")
    assert "calico needs Linux 5.10 or later" in estate.having("w1", kernel="5.4.0-200-generic").problem()
    assert estate.having("w1", kernel="4.18.0-513.5.1.el8_9.x86_64").problems() == []
    assert "calico needs Linux 5.10" in estate.applied().having("w1", kernel="5.4.0-200-generic").warnings()[0]


def test_calico_beside_firewalld_gets_a_warning(blank):
    [text] = on(blank, "calico").having("w1", firewall="firewalld", zones={"": "public"}).warnings()
    assert text.startswith("w1: firewalld is on, which Calico's makers advise against")


def test_flannel_needs_both_addresses_on_one_interface(blank):
    estate = on(blank, "flannel").but(masters=("m1",), workers=()).setting(**builders.DUAL_STACK)
    apart = builders.host("192.0.2.11", builders.address("2001:db8::11", device="eth1"))
    assert "are on eth0 and eth1" in estate.having("m1", apart).setting(node_ip="2001:db8::11").problem()


@pytest.mark.parametrize("cni", ["calico", "flannel"])
def test_ip_in_ip_is_let_through_ufw(blank, cni):
    estate = on(blank, cni).setting(cni_encapsulation="ipip").having("w1", firewall="ufw")
    assert "open 4" in map(str, estate.changes("w1"))


def test_ufws_rule_for_a_protocol_goes_in_its_filter_table_once_and_out_again():
    mine = "*nat\n-A POSTROUTING -j MASQUERADE\nCOMMIT\n*filter\n-A ufw-before-input -i lo -j ACCEPT\nCOMMIT\n"
    added = firewall.with_ufw_protocol(mine, "4", adding=True)
    assert added.splitlines()[-2] == "-A ufw-before-input -p 4 -m comment --comment slipway -j ACCEPT"
    assert firewall.with_ufw_protocol(added, "4", adding=True) == added
    assert firewall.with_ufw_protocol(added, "4", adding=False) == mine


def managed(estate):
    units = {layout.NETWORK_MANAGER_UNIT: RUNNING, layout.NETWORKD_UNIT: RUNNING}
    return estate.having("w1", units=estate.states["w1"].units | units)


def option(estate, path, section, name):
    parser = configparser.ConfigParser()
    parser.read_string(estate.written("w1")[path])
    return parser[section][name]


def test_network_managers_are_told_before_a_node_joins(blank):
    estate = managed(on(blank, "calico"))
    unmanaged = option(estate, NM_FILE, "keyfile", "unmanaged-devices+").split(";")
    assert {f"interface-name:{name}" for name in ("cali???????????", "tunl0", "vxlan.calico")} <= set(unmanaged)
    assert "vxlan-v6.calico" in option(estate, NETWORKD_FILE, "Match", "Name").split()
    assert option(estate, "/etc/systemd/networkd.conf.d/slipway.conf", "Network", "ManageForeignRoutes") == "no"
    assert {"reload NetworkManager.service", "restart systemd-networkd.service"} <= set(map(str, estate.changes("w1")))
    assert estate.applied().plays() == {}
    assert NM_FILE not in estate.written("w2")


def test_on_a_node_that_serves_they_are_not_restarted(built):
    assert {each.verb for each in managed(built).changes("w1")} == {"write"}


def test_a_hosts_own_link_stays_managed(blank):
    own = builders.host(builders.address("192.0.2.21", device="veth12345678"))
    estate = managed(blank.having("w1", own).setting("w1", node_ip="192.0.2.21"))
    assert "veth" not in option(estate, NETWORKD_FILE, "Match", "Name")


def test_calico_keeps_the_encapsulation_that_it_was_founded_with(blank, upstream):
    def supply_for(estate):
        return sourcing.with_network(builders.artifacts(cni="calico", offline=False), estate.spec().common)[0]

    fresh = blank.setting(cni_source=str(upstream / networks.MANIFESTS["calico"]))
    founded = fresh.setting(cni_encapsulation="ipip")
    states = founded.but(artifacts=supply_for(founded)).applied().states
    assert upstream_cni.encapsulation("calico", fresh.spec().common) == "vxlan"
    spec, artifacts = sourcing.with_recorded_encapsulation(
        fresh.spec(), supply_for(fresh), fixed_settings.recorded(states)
    )
    assert (spec.common.cni_encapsulation, artifacts.network) == ("ipip", supply_for(founded).network)
    assert (
        "but the cluster has ipip"
        in fresh.but(states=states, artifacts=artifacts).setting(cni_encapsulation="vxlan").problem()
    )
    # The module alone gives what a new cluster gets.
    assert sourcing.standalone_network(replace(fresh.spec().common, cni="calico"), None) == sourcing.standalone_network(
        replace(fresh.spec().common, cni="calico", cni_encapsulation="vxlan"), None
    )


def test_flannel_over_ipv6_gets_an_mtu_that_leaves_room(blank, upstream):
    def settled(estate):
        return sourcing.with_network_settled(estate.inputs())

    def of_backend(inputs):
        return json.loads(manifest.config(inputs.artifacts.network, "net-conf.json")["net-conf.json"])["Backend"]

    source = {"cni_source": str(upstream / networks.MANIFESTS["flannel"])}
    estate = blank.setting(**source, **builders.IPV6_ONLY)
    for number, host in enumerate(blank.states, 1):
        estate = estate.having(host, builders.host(f"2001:db8::{number}"))
    supply = sourcing.with_network(builders.artifacts(cni="flannel", offline=False), estate.spec().common)[0]
    estate = estate.but(artifacts=supply)
    # Flannel takes 50 off.
    assert (settled(estate).spec.common.cni_mtu, of_backend(settled(estate))["MTU"]) == (1430, 1480)
    narrow = estate.having("w1", addresses=[replace(estate.states["w1"].addresses[0], mtu=1400)])
    [finding] = settled(narrow).spec.findings
    assert (finding.host, finding.fatal, finding.text.endswith("Set slipway_cni_mtu to 1330.")) == ("w1", True, True)
    assert settled(narrow.setting(cni_mtu=1330)).spec.findings == ()
