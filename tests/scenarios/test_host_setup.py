"""Hosts as users have them: few packages, network managers, a firewall, a disk for etcd. The tests run in order."""

import json

import pytest
from scenarios import pod_network
from scenarios.harness import Lab, eventually
from scenarios.pod_network import traces
from scenarios.upstream import serving
from slipway_lab import brought

RESET = {"playbook": "playbooks/reset.yml", "slipway_confirm": "kubernetes"}
ETH0 = "[Match]\nName=eth0\n[Network]\nAddress=10.77.0.101/24\nGateway=10.77.0.1\n"
# As some images have it: for every link.
ANY_LINK = "[Match]\nName=*\n[Network]\nDHCP=ipv4\n"
HANDLER = (
    'version = {}\n[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.mine]\n'
    'runtime_type = "io.containerd.runc.v2"\noptions = {{SystemdCgroup = true}}\n'
)


@pytest.fixture(scope="module")
def lab():
    made = Lab(1, 2)
    made.ssh("m1", "mkdir /var/lib/etcd && mount -t tmpfs disk /var/lib/etcd")
    made.ssh("m1", "mkdir /var/lib/etcd/lost+found")
    made.put("w1", "/etc/systemd/network/10-eth0.network", ETH0)
    made.put("w1", "/etc/systemd/network/99-any.network", ANY_LINK)
    made.ssh("w1", "systemctl enable --now systemd-networkd")
    made.offer_packages("w2", "iproute2", "iptables", "network-manager")
    made.put("w2", "/etc/NetworkManager/conf.d/mine.conf", "[keyfile]\nunmanaged-devices=interface-name:eth0\n")
    made.ssh("w2", "apt-get update && apt-get install -y --no-install-recommends network-manager")
    made.ssh("w2", "systemctl start NetworkManager && apt-get purge -y iproute2 iptables")
    return made


@pytest.fixture(scope="module")
def upstream(lab, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("upstream"), lab.settings()["slipway_bundle"]) as servers:
        yield servers


def test_offline_missing_packages_are_named_and_online_installed(lab, upstream):
    before = lab.disk("w2")
    said = "w2: it lacks ip, iptables. Install the packages that hold them; on Debian: iproute2 iptables."
    assert said in lab.play(fails=True).text
    assert lab.disk("w2") == before
    lab.set(slipway_bundle=None, **upstream.settings())
    assert {"install package iproute2", "install package iptables"} <= lab.play().of("w2")
    assert lab.ssh("w2", "cat /etc/resolv.conf") == "nameserver 10.77.0.1"
    lab.verify()
    assert lab.play().changed == 0


def test_the_network_managers_leave_links_and_routes_alone(lab):
    lab.start_pod("held", "w1")
    # An earlier test's pod may still be going, and its route with it.
    held = lab.get("pod held")["status"]["podIP"]
    show = f"ip route | grep -v ' dev veth' | sort; ip route show {held}"
    routes = lab.ssh("w1", f"systemctl stop slipway-routed; {show}")
    assert "via 10.77.0.102" in routes
    assert f"{held} dev veth" in routes
    lab.ssh("w1", "networkctl reconfigure eth0 && systemctl restart systemd-networkd && sleep 2")
    assert lab.ssh("w1", show) == routes
    states = {line.split()[-1] for line in lab.ssh("w1", "networkctl --no-legend").splitlines() if "veth" in line}
    assert states == {"unmanaged"}
    assert "w1: slipway-routed.service is stopped" in lab.play(playbook="playbooks/status.yml", fails=True).text
    assert lab.play().of("w1") == {"start slipway-routed.service"}
    assert "unmanaged-devices=interface-name:eth0,interface-name:veth" in lab.ssh("w2", "NetworkManager --print-config")


def test_a_drop_in_of_containerd_is_read_and_left_alone(lab):
    newest = lab.ssh("w1", "sed -n 's/^version = //p' /etc/containerd/config.toml")
    lab.put("w1", "/etc/containerd/conf.d/99-mine.toml", HANDLER.format(newest))
    lab.ssh("w1", "systemctl restart containerd")
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "mine"}, "handler": "mine"}
    lab.kubectl("apply -f -", stdin=json.dumps(kind))
    lab.start_pod("sandboxed", "w1", runtimeClassName="mine")
    assert lab.play().changed == 0


def test_pods_addresses_that_a_network_drops_are_found_on_a_new_node_and_at_the_next_run(lab):
    lab.do("add", "w3")
    lab.ssh("w3", "iptables -t raw -I PREROUTING -m mac --mac-source 02:77:00:00:00:0b -d 10.244.0.0/16 -j DROP")
    for _ in range(2):
        text = lab.play(fails=True, slipway_timeout=40).text
        assert "Pod traffic does not pass between:" in text
        assert pod_network.silent_pairs(text) == [("m1 and w3", "m1")]
        assert "must pass pods' own addresses" in text
    lab.ssh("w3", "iptables -t raw -F PREROUTING")
    assert "4 of 4 nodes are Ready, and DNS answers" in lab.play().text
    assert "slipway-probe" not in lab.kubectl("get pods -A")


def test_etcds_disk_is_restored_and_reset_around_its_own_folder(lab, tmp_path):
    lab.set(slipway_backup_file=str(tmp_path / "backup"))
    lab.play(playbook="playbooks/backup.yml")
    lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes")
    lab.play(**RESET)
    assert lab.ssh("m1", "ls /var/lib/etcd") == "lost+found"
    assert lab.ssh("w1", "find /etc/containerd -type f") == "/etc/containerd/conf.d/99-mine.toml"


@pytest.mark.parametrize(("cni", "mode"), [("calico", "nftables"), ("flannel", "iptables")])
def test_a_network_with_no_tunnel_runs_behind_ufw_and_is_reset(cni, mode):
    pod_network.needs(cni)
    if cni == "calico" and not brought.find("bird"):
        pytest.skip(f"{brought.VARIABLE} lacks bird")
    lab = Lab(1, 2, "1.34", "--cni", cni)
    lab.ssh("w1", "ufw allow 22/tcp && ufw --force enable")
    blank = traces(lab, "w1")
    lab.set(slipway_cni_encapsulation="none", slipway_kube_proxy_mode=mode)
    assert "between every pair of nodes" in lab.play().text
    lab.verify()
    pod_network.assert_full_packets_pass(lab, "w1", "w2", 1500)
    if cni == "calico":
        lab.set(slipway_cni_encapsulation=None)
        lab.play(playbook="playbooks/status.yml")
    assert lab.play().changed == 0
    lab.play(**RESET)
    eventually(lambda: traces(lab, "w1") == blank, 5)


def test_ufw_keeps_the_rule_for_ip_in_ip_until_a_reset():
    """The containers' kernel has no such tunnel, so the run ends before it is needed."""
    pod_network.needs("calico")
    lab = Lab(1, 0, "1.34", "--cni", "calico")
    rules = lab.ssh("m1", "ufw allow 22/tcp >/dev/null && ufw --force enable >/dev/null && cat /etc/ufw/before.rules")
    lab.set(slipway_cni_encapsulation="ipip")
    assert "open 4" in lab.play(kill_when=lambda said: "Run the container runtime" in said).of("m1")
    for command in ("true", "ufw reload"):
        assert lab.ssh("m1", f"{command}; iptables -S ufw-before-input").count("--comment slipway -j ACCEPT") == 1
    assert "open 4" not in lab.play("--check").of("m1")
    lab.play(**RESET)
    assert (lab.ssh("m1", "cat /etc/ufw/before.rules"), "slipway" in lab.ssh("m1", "iptables -S")) == (rules, False)
