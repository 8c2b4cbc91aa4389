"""One cluster from 1 + 1 to 3 + 1, through the loss of a master, to a reset and a new install. In order."""

import pytest
from scenarios.harness import Lab
from scenarios.writes import Writes


@pytest.fixture(scope="module")
def lab():
    return Lab(1, 1)


@pytest.fixture(scope="module")
def blank_files(lab):
    return lab.files("m1")


@pytest.fixture(scope="module")
def writes(lab):
    return Writes(lab, "w1")


def test_it_grows_from_one_and_one_to_three_and_one(lab, blank_files):
    lab.play()
    before = lab.ssh("m1", "pidof etcd kube-apiserver kubelet")
    for host in ("m2", "m3"):
        lab.do("add", host)
    lab.predicted()
    lab.assert_one_cluster(["m1", "m2", "m3"], ["w1"])
    assert lab.ssh("m1", "pidof etcd kube-apiserver kubelet") == before
    assert lab.backends("w1") == ["10.77.0.11", "10.77.0.12", "10.77.0.13"]


def test_a_dead_master_is_removed(lab, writes):
    lab.do("stop", "m2")
    assert "would cost etcd its quorum, because m2" in lab.remove("m3", fails=True).text
    lab.unlist("m2")
    assert "m2: it is unreachable or is not in the inventory, so it is not cleaned" in lab.remove("m2").text
    lab.assert_one_cluster(["m1", "m3"], ["w1"])
    assert {tuple(lab.backends(host)) for host in ("m1", "m3", "w1")} == {("10.77.0.11", "10.77.0.13")}
    writes.check("powering off and removing m2")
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
    assert lab.files("m1") == blank_files
    assert lab.play(**options).changed == 0
    lab.ssh("w1", "iptables -P INPUT ACCEPT")


def test_it_installs_again_also_after_the_reset_of_a_half_built_cluster(lab, blank_files):
    lab.play(kill_when=lambda output: "run kubeadm join --control-plane" in output)
    lab.play(playbook="playbooks/reset.yml", slipway_confirm="kubernetes")
    assert lab.files("m3") == blank_files
    lab.play()
    lab.assert_one_cluster(["m1", "m3"], ["w1"])
    lab.verify()
