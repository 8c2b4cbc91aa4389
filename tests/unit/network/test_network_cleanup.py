"""What a reset asks of the kernel for each network. Nothing here is carried out; the scenarios do that."""

import json
from types import SimpleNamespace

import pytest

from plugins.module_utils import routed_agent
from plugins.module_utils.network import net_cleanup
from plugins.module_utils.runtime import cri
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.shared.networks import NETWORKS
from plugins.module_utils.steps import teardown

LINKS = ("lo", "eth0@if7", "cali0123456789a@if2", "calibration0", "vxlan.calico", "cilium_host@cilium_net", "lxcbr0")
ANSWERS = {
    "ip -oneline link": "".join(f"{place}: {name}: <UP> mtu 1500\n" for place, name in enumerate(LINKS)),
    "ip -4 route show root 10.7.0.0/16 proto kernel": (
        "10.7.1.0/24 via 192.0.2.12 dev eth0\n10.7.9.0/24 dev eth1 scope link src 10.7.9.1\n"
    ),
    "ip -4 route show root 10.7.0.0/16 proto bird": "blackhole 10.7.0.0/26\n10.7.0.64/26 via 192.0.2.12 dev tunl0\n",
    "ip -6 route show root fd00:7::/56 proto boot": "fd00:7:0:1::/64 via 2001:db8::12 dev eth0 metric 1024\n",
    "ipset list -name": "cali40all-ipam-pools\ncalibre\nKUBE-CLUSTER-IP\nf2b-sshd\n",
    "ip address show dev kube-ipvs0": "    inet 10.96.0.1/32 scope global\n    inet6 fd00:20::1/128 scope global\n",
    "ipvsadm --save --numeric": (
        "-A -t 10.96.0.1:443 -s rr\n-a -t 10.96.0.1:443 -r 192.0.2.11:6443 -m -w 1\n-A -t [fd00:20::1]:443 -s rr\n"
        "-A -u 192.0.2.11:30053 -s rr\n-A -t 192.0.2.200:80 -s wlc\n"
    ),
}
HOST_PORT = '-A CNI-HOSTPORT-DNAT -p tcp -m comment --comment "dnat name: \\"{}\\" id: \\"1\\"" -j CNI-DN-{}\n'


@pytest.fixture
def cleaned(monkeypatch):
    done = []

    def record(*words, **_):
        done.append(" ".join(words))
        return SimpleNamespace(stdout=ANSWERS.get(done[-1], ""))

    def clean(cni, word):
        net_cleanup.clean(cni, ["10.7.0.0/16", "fd00:7::/56"])
        return [each for each in done if word in each]

    for name in ("attempt", "run"):
        monkeypatch.setattr(net_cleanup, name, record)
    monkeypatch.setattr(net_cleanup, "cilium_cleanup", SimpleNamespace(clean=lambda: record("detach cilium")))
    monkeypatch.setattr(net_cleanup, "mounts", SimpleNamespace(unmount_below=record))
    return clean


@pytest.mark.parametrize(
    ("cni", "wanted"),
    [
        ("cilium", ["ip -4 route delete 10.7.1.0/24 via 192.0.2.12 proto kernel"]),
        ("flannel", ["ip -6 route delete fd00:7:0:1::/64 via 2001:db8::12 proto boot"]),
        (
            "calico",
            [
                "ip -4 route delete blackhole 10.7.0.0/26 proto bird",
                "ip -4 route delete 10.7.0.64/26 via 192.0.2.12 proto bird",
            ],
        ),
        ("none", []),
    ],
)
def test_only_the_routes_to_pods_go(cleaned, cni, wanted):
    assert cleaned(cni, "route delete") == wanted


def test_birds_other_routes_are_the_hosts(cleaned):
    assert cleaned("calico", "route flush") == ["ip -4 route flush proto 80", "ip -6 route flush proto 80"]


@pytest.mark.parametrize(
    ("cni", "links"), [("calico", ["cali0123456789a", "vxlan.calico"]), ("cilium", ["cilium_host"]), ("routed", [])]
)
def test_only_the_networks_links_go(cleaned, cni, links):
    assert [each.split()[-1] for each in cleaned(cni, "link delete")] == links


def test_calicos_tables_and_sets_go(cleaned):
    assert {"nft delete table ip6 calico", "nft delete table arp calico-arp"} <= set(cleaned("calico", "nft "))


def test_sets_and_virtual_servers_of_others_stay(cleaned):
    assert cleaned("calico", " destroy") == ["ipset destroy cali40all-ipam-pools", "ipset destroy KUBE-CLUSTER-IP"]
    assert {each.split(" ", 2)[2] for each in cleaned("none", "--delete-service")} == {
        *("-t 10.96.0.1:443", "-t [fd00:20::1]:443", "-u 192.0.2.11:30053")
    }


@pytest.mark.parametrize("cni", NETWORKS)
def test_ciliums_programs_go_only_with_cilium(cleaned, cni):
    assert bool(cleaned(cni, "detach cilium")) == (cni == "cilium")


def test_the_chains_of_host_ports_stay_while_podman_is_in_them():
    ours, podmans = HOST_PORT.format("cbr0", "a"), HOST_PORT.format("podman", "b")
    assert net_cleanup.host_port_chains(ours, "cbr0") == ("CNI-HOSTPORT-", "CNI-DN-")
    assert net_cleanup.host_port_chains(ours + podmans, "cbr0") == ("CNI-DN-a",)
    assert net_cleanup.host_port_chains(ours, "") == ()


def test_the_record_of_routed_agrees_with_its_agent():
    record = NETWORKS["routed"]
    assert (record.cni_files, record.route_protocols) == ((routed_agent.CNI_FILE,), (routed_agent.ROUTE_PROTOCOL,))
    assert json.dumps(record.cni_name) == json.dumps(routed_agent.cni_config([], 1500)["name"])


def test_pods_go_before_the_balancer_stops():
    units = (layout.KUBELET_UNIT, layout.BALANCER_UNIT, layout.CONTAINERD_UNIT)
    node = {"master": False, "fixed": {"cni": "calico", "pod_cidr": "10.7.0.0/16"}}
    steps = teardown.steps(
        {"files": [f"{layout.UNIT_DIR}/{unit}" for unit in units], "node": node}, deletes_backups=False
    )
    assert [subject for _, subject, _ in steps][:3] == [layout.KUBELET_UNIT, "all pods", layout.BALANCER_UNIT]


def test_a_pod_that_cannot_go_does_not_keep_the_others(monkeypatch):
    tried = []

    def remove(_, pod, _timeout):
        tried.append(pod)
        if pod == b"0":
            raise HostError("busy")

    monkeypatch.setattr(teardown, "attempt", lambda *_: None)
    monkeypatch.setattr(cri, "pod_ids", lambda _: [b"%d" % number for number in range(40)])
    monkeypatch.setattr(cri, "remove_pod", remove)
    assert teardown._remove_pods("socket", NETWORKS["none"]) == ["0 (busy)"]
    assert len(tried) == 40
