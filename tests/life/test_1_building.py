"""The cluster is installed, grows and is reconfigured."""

import re

from life.cluster import CHANGED_SETTINGS
from scenarios.harness import CONTROL_PLANE

API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"
SERVED_NAMES = "openssl s_client -connect 127.0.0.1:6443 2>/dev/null | openssl x509 -noout -ext subjectAltName"


def test_install(cluster, lab, tmp_path):
    lab.ssh("m1", "echo https_proxy=http://127.0.0.1:9 >> /etc/environment")
    before = [lab.disk(host) for host in cluster.hosts]
    hosts_file = lab.ssh("w1", "cat /etc/hosts")
    check = lab.play("--check", "--diff")
    assert "m1 init master m1 at 10.77.0.11" in check.text
    assert "w1 join worker w1 at 10.77.0.101" in check.text
    assert [lab.disk(host) for host in cluster.hosts] == before

    cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(tmp_path)}
    real = lab.play("-vvv", "--diff", env=cache)
    assert real.actions == check.actions
    assert "4 of 4 nodes are Ready, and DNS answers" in real.text
    cached = [path.read_text() for path in tmp_path.iterdir()]
    journals = [lab.ssh(host, "journalctl -t 'ansible-slipway.kubernetes.join'") for host in cluster.hosts]
    for text in (real.output, *cached, *journals):
        assert "PRIVATE KEY" not in text
        assert "LS0tLS1CRUdJTi" not in text  # "-----BEGIN" in a kubeconfig
        assert not re.findall(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b", text)
    assert lab.ssh("w1", "cat /etc/hosts") == hosts_file
    assert "proxy" not in lab.ssh("m1", "grep -rih 'name: .*_proxy' /etc/kubernetes/manifests", check=False).lower()
    lab.ssh("m1", "sed -i /https_proxy/d /etc/environment")
    assert lab.get("secrets -A")["items"] == []
    assert_holds_only_its_own_keys(lab, "w1")
    assert "--initial-cluster-state=existing" in lab.ssh("m1", "pgrep -a etcd")
    assert "--kubelet-certificate-authority" in lab.ssh("m1", "pgrep -a kube-apiserver")
    assert lab.ssh("m2", "systemctl is-active slipway-backup.timer slipway-renew.timer").split() == ["active"] * 2
    assert (lab.answers("w1", "m1", 2379), lab.answers("controller", "m1", 2379)) == (True, False)
    cluster.move_in()
    cluster.assert_whole("the install")


def assert_holds_only_its_own_keys(lab, worker):
    folders = "/etc/kubernetes /etc/slipway /root /run/slipway /var/lib/slipway /var/lib/kubelet/pki"
    # Slipway's own source has these words too.
    holders = lab.ssh(worker, f"grep -rlE 'PRIVATE KEY|client-key-data|token:' {folders} --exclude-dir='code-*'")
    others = [path for path in holders.split() if not path.startswith("/var/lib/kubelet/pki/")]
    assert others == ["/etc/kubernetes/pki/kubelet.key"]
    assert lab.ssh(worker, "kubectl", check=False) == ""


def test_rerun(cluster, lab):
    before = [lab.processes(host) for host in cluster.hosts]
    assert lab.play("--check").changed == 0
    assert lab.play().changed == 0
    assert [lab.processes(host) for host in cluster.hosts] == before
    pods = lab.get("pods -A")["items"]
    assert {status["restartCount"] for pod in pods for status in pod["status"]["containerStatuses"]} == {0}
    cluster.assert_whole("a second run")


def test_new_worker(cluster, lab):
    lab.do("add", "w2")
    cluster.blank_files["w2"] = lab.files("w2")
    run = lab.predicted()
    cluster.workers.append("w2")
    assert "join the cluster" in run.of("w2")
    assert {host for host, _ in run.restarts} <= {"w2"}
    assert lab.backends("w2") == ["10.77.0.11", "10.77.0.12", "10.77.0.13"]
    assert_holds_only_its_own_keys(lab, "w2")
    cluster.assert_whole("a new worker")


def test_changed_flag(cluster, lab):
    lab.set(**CHANGED_SETTINGS)
    run = lab.predicted()
    assert run.restarts == {(master, pod) for master in cluster.masters for pod in CONTROL_PLANE}
    assert "+  - name: event-ttl" in run.diff
    assert "its names change: +10.77.0.250 +192.0.2.9 +api.example.com" in run.diff
    for master in cluster.masters:
        assert "--event-ttl=2h" in lab.ssh(master, "pgrep -a kube-apiserver")
        assert {"DNS:api.example.com", "Address:192.0.2.9"} <= set(re.split(r"[,\s]", lab.ssh(master, SERVED_NAMES)))
    stored = lab.get("-n kube-system configmap kubeadm-config")["data"]["ClusterConfiguration"]
    assert "event-ttl" in stored
    assert "api.example.com" in stored
    cluster.assert_whole("a changed flag")


def test_bad_flag(cluster, lab):
    def configurations():
        return [lab.ssh(host, f"cat {API_SERVER} /etc/slipway/kubeadm.yaml") for host in cluster.masters]

    before = configurations()
    others = [lab.processes(host) for host in cluster.masters[1:]]
    patches = [{"kind": "ClusterConfiguration", "apiServer": {"extraArgs": {"no-such-flag": "1"}}}]
    check = lab.play("--check", slipway_kubeadm_patches=patches)
    run = lab.play(fails=True, slipway_kubeadm_patches=patches)
    assert run.actions <= check.actions
    assert "unknown flag: --no-such-flag" in run.text
    assert f"The old files are back, and {', '.join(CONTROL_PLANE)} ran again with them" in run.text
    assert configurations() == before
    assert [lab.processes(host) for host in cluster.masters[1:]] == others
    assert "no-such-flag" not in lab.kubectl("-n kube-system get configmap kubeadm-config -o yaml")
    assert lab.play().changed == 0
    cluster.assert_whole("a bad flag")
