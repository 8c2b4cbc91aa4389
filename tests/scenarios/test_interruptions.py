"""site.yml is killed at a chosen point, and the next run finishes the work."""

import subprocess

import pytest
from scenarios.harness import LAB, Lab

MANIFESTS = "/etc/kubernetes/manifests"
# Ansible's module and what it started.
AT_WORK = "$(pgrep -fx /usr/bin/python3; pgrep -x 'kubeadm|ctr')"


def interrupt(lab, host, condition, on_the_host_too=True):
    """A module outlives its controller, so it is mostly killed as well: that leaves the harder state."""
    freeze = f"kill -STOP {AT_WORK}" if on_the_host_too else "true"
    watch = f"for _ in $(seq 9000); do if {condition}; then {freeze}; exit; fi; sleep 0.02; done"
    with subprocess.Popen([LAB, "ssh", host, "sh"], stdin=subprocess.PIPE, text=True) as watcher:
        watcher.stdin.write(watch)
        watcher.stdin.close()
        try:
            lab.play(kill_when=lambda _: watcher.poll() is not None)
        finally:
            watcher.kill()
    if on_the_host_too:
        lab.ssh(host, f"kill -KILL {AT_WORK}", check=False)


def finish(lab, masters, workers=()):
    lab.play()
    lab.assert_one_cluster(masters, workers)
    assert lab.get("secrets -A")["items"] == []
    assert lab.play("--check").changed == 0


@pytest.mark.parametrize(
    "condition",
    [
        pytest.param("test -e /usr/local/bin/kubelet", id="installing programs"),
        pytest.param("pgrep -f 'images impor[t]' >/dev/null", id="importing images"),
        pytest.param("test -e /etc/kubernetes/pki/ca.crt", id="writing the CAs"),
        pytest.param("test -e /var/lib/etcd/member/wal", id="starting the control plane"),
        pytest.param("pgrep -f 'kubeadm init --confi[g]' >/dev/null", id="kubeadm init"),
    ],
)
def test_while_founding(condition):
    lab = Lab(1, 0)
    interrupt(lab, "m1", condition)
    ca = lab.ssh("m1", "cat /etc/kubernetes/pki/ca.crt", check=False)
    finish(lab, ["m1"])
    assert ca in lab.ssh("m1", "cat /etc/kubernetes/pki/ca.crt")


class TestWhileGrowingAndChanging:
    """In order, on one cluster."""

    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        lab = Lab(1, 0, "1.33")
        lab.play()
        return lab

    def test_a_master_whose_member_is_a_learner(self, lab):
        lab.do("add", "m2")
        interrupt(lab, "m2", f"test -e {MANIFESTS}/etcd.yaml")
        finish(lab, ["m1", "m2"])

    def test_a_master_whose_member_votes(self, lab):
        lab.do("add", "m3")
        interrupt(lab, "m3", f"test -e {MANIFESTS}/kube-apiserver.yaml")
        finish(lab, ["m1", "m2", "m3"])

    def test_a_worker_with_only_its_token(self, lab):
        lab.do("add", "w1")
        interrupt(lab, "w1", "test -e /etc/kubernetes/bootstrap-kubelet.conf")
        finish(lab, ["m1", "m2", "m3"], ["w1"])

    def test_a_worker_that_has_its_certificate(self, lab):
        lab.do("add", "w2")
        interrupt(lab, "w2", "test -e /var/lib/kubelet/pki/kubelet-client-current.pem")
        finish(lab, ["m1", "m2", "m3"], ["w1", "w2"])
        for node in lab.get("nodes")["items"]:
            assert "kubeadm.alpha.kubernetes.io/cri-socket" in node["metadata"]["annotations"]

    @pytest.mark.parametrize(
        ("ttl", "host", "file", "on_the_host_too"),
        [
            pytest.param("2h", "m1", "/etc/slipway/kubeadm.yaml", True, id="before the restart"),
            pytest.param("3h", "m2", f"{MANIFESTS}/kube-apiserver.yaml", False, id="while the module goes on"),
        ],
    )
    def test_a_rolling_change(self, lab, ttl, host, file, on_the_host_too):
        lab.set(slipway_api_server_args={"event-ttl": ttl}, slipway_cert_sans=[f"api{ttl}.example.com"])
        interrupt(lab, host, f"grep -qE '[ =]{ttl}$' {file}", on_the_host_too)
        finish(lab, ["m1", "m2", "m3"], ["w1", "w2"])
        for master in ("m1", "m2", "m3"):
            assert f"--event-ttl={ttl}" in lab.ssh(master, "cat /proc/$(pidof kube-apiserver)/cmdline")
