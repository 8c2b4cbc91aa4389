"""One cluster from 1 + 1 to 3 + 2, through repair, removals and changes, to a reset and a new install. In order."""

import pytest
from scenarios.harness import Lab
from scenarios.writes import Writes

SERVED_NAMES = (
    "python3 -c \"import socket, ssl; c = ssl.create_default_context(cafile='/etc/kubernetes/pki/ca.crt');"
    " print(c.wrap_socket(socket.create_connection(('127.0.0.1', 6443)),"
    " server_hostname='api.example.com').getpeercert())\""
)
FILES = (
    "find /etc /usr/local /opt /var/lib /root/.kube/config -type f -o -type l 2>/dev/null | grep -v ^/var/lib/systemd |"
    " sort"
)


@pytest.fixture(scope="module")
def lab():
    return Lab(1, 1)


@pytest.fixture(scope="module")
def blank_files(lab):
    return set(lab.ssh("m1", FILES).splitlines())


@pytest.fixture(scope="module")
def writes(lab):
    return Writes(lab, "w1")


def test_it_grows_from_one_and_one_to_three_and_two(lab, blank_files):
    lab.play()
    before = lab.ssh("m1", "pidof etcd kube-apiserver kubelet")
    for host in ("m2", "m3", "w2"):
        lab.do("add", host)
    lab.predicted()
    lab.assert_one_cluster(["m1", "m2", "m3"], ["w1", "w2"])
    assert lab.ssh("m1", "pidof etcd kube-apiserver kubelet") == before
    assert lab.backends("w1") == ["10.77.0.11", "10.77.0.12", "10.77.0.13"]


def test_the_first_master_comes_back_blank_and_is_repaired(lab, writes):
    lab.do("wipe", "m1")
    assert "join the cluster" in lab.play().of("m1")
    lab.assert_one_cluster(["m1", "m2", "m3"], ["w1", "w2"])
    writes.check("wiping and repairing m1")


def test_a_dead_master_is_removed(lab, writes):
    lab.do("stop", "m2")
    assert "would cost etcd its quorum, because m2" in lab.remove("m3", fails=True).text
    lab.unlist("m2")
    assert "m2: it is unreachable or is not in the inventory, so it is not cleaned" in lab.remove("m2").text
    lab.assert_one_cluster(["m1", "m3"], ["w1", "w2"])
    assert {tuple(lab.backends(host)) for host in ("m1", "m3", "w1", "w2")} == {("10.77.0.11", "10.77.0.13")}
    writes.check("powering off and removing m2")


def test_a_worker_is_removed_and_cleaned(lab, writes, blank_files):
    check = lab.remove("W2", "--check")
    run = lab.remove("W2")
    assert run.actions == check.actions
    assert "Take w2 out of the inventory" in run.text
    assert set(lab.ssh("w2", FILES).splitlines()) == blank_files
    assert (
        lab.ssh(
            "w2",
            "pgrep -l 'containerd|kube|haproxy|coredns|pause'; iptables-save | grep -E 'KUBE|SLIPWAY'; ip route show"
            " proto 83",
            check=False,
        )
        == ""
    )
    assert lab.remove("w2").changed == 0
    lab.unlist("w2")
    lab.assert_one_cluster(["m1", "m3"], ["w1"])
    assert "via 10.77.0.102" not in lab.ssh("w1", "ip route")
    writes.check("removing w2")


def test_a_flag_and_a_san_reach_the_running_api_servers(lab, writes):
    lab.set(slipway_api_server_args={"event-ttl": "2h"}, slipway_cert_sans="API.example.com, 192.0.2.9")
    run = lab.predicted()
    assert {action for _, action in run.actions if action.startswith("restart")} == {"restart kube-apiserver"}
    assert "its names change: +192.0.2.9 +api.example.com" in run.diff
    for master in ("m1", "m3"):
        assert "--event-ttl=2h" in lab.ssh(master, "cat /proc/$(pidof kube-apiserver)/cmdline")
        assert "192.0.2.9" in lab.ssh(master, SERVED_NAMES)
    stored = lab.get("-n kube-system configmap kubeadm-config")["data"]["ClusterConfiguration"]
    assert "event-ttl" in stored
    assert "api.example.com" in stored
    writes.check("changing a flag and a SAN")
    writes.stop()


def test_a_reset_spares_a_busy_mount_and_a_default_drop_firewall(lab, blank_files):
    volume = "/var/lib/kubelet/pods/held/volumes/my data"
    lab.ssh(
        "w1",
        f"mkdir -p /var/precious '{volume}' && echo keep > /var/precious/marker && mount --bind /var/precious"
        f" '{volume}'",
    )
    lab.ssh("w1", f"systemd-run --unit=holder --working-directory='{volume}' sleep 9999")
    lab.ssh(
        "w1",
        "iptables -A INPUT -p tcp --dport 22 -j ACCEPT && iptables -P INPUT DROP && iptables -N MINE && iptables -A"
        " FORWARD -j MINE",
    )
    lab.ssh("w1", "echo '192.0.2.1 mine' >> /etc/hosts")
    hosts_file = lab.ssh("w1", "cat /etc/hosts")
    options = {"playbook": "playbooks/reset.yml", "slipway_confirm": "kubernetes"}
    assert (
        "it is a master of a cluster that --limit leaves running"
        in lab.play("--limit", "m1", fails=True, **options).text
    )

    run = lab.predicted(**options)
    assert f"w1: {volume} is still mounted" in run.text
    assert lab.ssh("w1", f"cat /var/precious/marker '{volume}/marker'").split() == ["keep", "keep"]
    assert lab.ssh("w1", "iptables -S").splitlines() == [
        "-P INPUT DROP",
        "-P FORWARD ACCEPT",
        "-P OUTPUT ACCEPT",
        "-N MINE",
        "-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT",
        "-A FORWARD -j MINE",
    ]
    assert lab.ssh("w1", "cat /etc/hosts") == hosts_file
    assert set(lab.ssh("m1", FILES).splitlines()) == blank_files
    assert lab.play(**options).changed == 0
    lab.ssh("w1", "iptables -P INPUT ACCEPT")


def test_it_installs_again_also_after_the_reset_of_a_half_built_cluster(lab, blank_files):
    lab.play(kill_when=lambda output: "run kubeadm join --control-plane" in output)
    lab.play(playbook="playbooks/reset.yml", slipway_confirm="kubernetes")
    assert set(lab.ssh("m3", FILES).splitlines()) == blank_files
    lab.play()
    lab.assert_one_cluster(["m1", "m3"], ["w1"])
    lab.verify()
