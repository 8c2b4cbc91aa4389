"""Certificates that are left to expire. The tests run in order."""

import subprocess
import time

import pytest
from scenarios.harness import LAB, Lab, eventually

MASTERS = ["m1", "m2", "m3"]
KUBELET = "/var/lib/kubelet/pki/kubelet-client-current.pem"
SHORT = {
    "slipway_cert_lifetime": "3min",
    "slipway_kubeadm_patches": {
        "kind": "ClusterConfiguration",
        "controllerManager": {"extraArgs": {"cluster-signing-duration": "1m"}},
    },
}


@pytest.fixture(scope="module")
def lab():
    made = Lab(3, 1)
    made.set(slipway_renew_schedule="never")
    return made


def is_valid(lab, host, path):
    return lab.ssh(host, f"openssl x509 -checkend 0 -in {path} >/dev/null && echo yes", check=False) == "yes"


def test_a_cluster_that_was_left_to_expire_is_recovered_by_one_run(lab):
    lab.play(**SHORT)
    eventually(lambda: not is_valid(lab, "m3", "/etc/kubernetes/pki/etcd/peer.crt"), 240, 3)
    eventually(lambda: not is_valid(lab, "w1", KUBELET), 120, 3)
    # Connections outlive their certificates, until the hosts restart.
    for host in (*MASTERS, "w1"):
        lab.do("stop", host)
        lab.do("start", host)
    run = lab.play(playbook="playbooks/status.yml", fails=True)
    assert "have expired" in run.text
    assert "etcd has no leader" in run.text

    lab.play()
    lab.assert_one_cluster(MASTERS, ["w1"])
    lab.start_pod("proof", "w1")
    assert lab.play().changed == 0


def test_a_user_s_kubeconfig_names_the_user_and_soon_ends(lab, tmp_path):
    def whoami():
        programs = subprocess.check_output([LAB, "programs"], text=True).strip()
        command = [LAB, "run", f"{programs}/kubectl", "--kubeconfig", file, "auth", "whoami"]
        return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout

    file = tmp_path / "dev.conf"
    user = {"slipway_user": "dev@example.test", "slipway_user_groups": "ops, qa", "slipway_user_lifetime": "15s"}
    lab.play(playbook="playbooks/kubeconfig.yml", slipway_user_file=str(file), **user)
    assert {"dev@example.test", "ops", "qa"} <= set(whoami().replace("[", " ").split())
    assert file.stat().st_mode & 0o777 == 0o600
    time.sleep(16)
    assert whoami() == ""
