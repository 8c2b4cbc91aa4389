"""Clusters that plain kubeadm built are adopted, and then live as Slipway's. The tests of each run in order."""

import base64
import json
import os
import shlex

import pytest
import yaml
from scenarios import adopted, foreign
from scenarios.harness import Lab, eventually
from unit import pages

MASTERS = ["m1", "m2", "m3"]
KEY = base64.b64encode(os.urandom(32)).decode()
ENCRYPTION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "EncryptionConfiguration",
    "resources": [{"resources": ["secrets"], "providers": [{"aescbc": {"keys": [{"name": "mine", "secret": KEY}]}}]}],
}
API_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"


@pytest.fixture(scope="class")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("adoption")


def edit_by_hand(lab, master):
    old, pod = lab.ssh(master, "pidof kube-apiserver"), yaml.safe_load(lab.ssh(master, f"cat {API_MANIFEST}"))
    pod["spec"]["containers"][0]["command"].append("--max-requests-inflight=555")
    pod["spec"]["containers"][0]["env"] = [{"name": "GOGC", "value": "80"}]
    lab.ssh(master, f"cat >/root/edited && mv /root/edited {API_MANIFEST}", yaml.safe_dump(pod))
    return old


def three_masters():
    lab = Lab(3, 1, "1.33")
    volume = {"name": "secrets", "hostPath": "/etc/kubernetes/enc", "mountPath": "/etc/kubernetes/enc"}
    flags = {"event-ttl": "2h", "encryption-provider-config": "/etc/kubernetes/enc/enc.yaml"}
    cluster = {
        "controlPlaneEndpoint": foreign.give_balancer(lab, "lb1", MASTERS),
        "apiServer": {"extraArgs": flags, "extraVolumes": [volume], "certSANs": ["api.example.org"]},
    }
    foreign.build(lab, MASTERS, ["w1"], cluster, {"/etc/kubernetes/enc/enc.yaml": json.dumps(ENCRYPTION)})
    lab.kubectl("create secret generic before --from-literal=word=hunter2")
    lab.kubectl("label node w1 disk=ssd")
    for master, old in {master: edit_by_hand(lab, master) for master in MASTERS}.items():
        ready = "kubectl get --server=https://$(hostname):6443 --raw /readyz"
        eventually(lambda m=master, old=old: lab.ssh(m, "pidof kube-apiserver") != old and lab.ssh(m, ready))  # noqa: B023
    # They lost their leases meanwhile.
    for name in ("kube-controller-manager", "kube-scheduler"):
        lab.ssh("m1", f"kubectl -n kube-system wait --for=condition=Ready pod -l component={name} --timeout=120s")
    return lab


def one_master():
    lab = Lab(1, 1)
    foreign.build(lab, ["m1"], ["w1"], {}, workers_version="1.33.4")
    lab.kubectl("create secret generic before --from-literal=word=hunter2")
    return lab


def is_control_plane_ready(lab):
    lab.ssh("m1", "pidof kube-controller-manager && pidof kube-scheduler")
    return lab.kubectl("get --raw /readyz") == "ok"


def secret(lab, on):
    return base64.b64decode(lab.get("secret before", on)["data"]["word"])


class TestThreeMastersBehindTheirOwnBalancer:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        return three_masters()

    def test_it_is_only_read_unless_confirmed(self, lab, folder):
        adopted.read(lab, [*MASTERS, "w1"], folder, [KEY])
        settings = yaml.safe_load((folder / "adopted.yml").read_text())
        assert settings["slipway_api_server_args"] == {"event-ttl": "2h", "max-requests-inflight": "555"}
        assert settings["slipway_cert_sans"] == ["api.example.org"]
        assert settings["slipway_host_settings"]["w1"]["slipway_node_labels"] == {"disk": "ssd"}

    def test_its_adoption_restarts_nothing(self, lab, folder):
        adopted.take_over(lab, [*MASTERS, "w1"], folder)

    def test_it_grows_shrinks_and_is_upgraded_and_keeps_what_it_had(self, lab, folder):
        adopted.live_on(lab, folder, foreign.POD_CIDR)
        lab.assert_one_cluster(["m2", "m3"], ["w1", "w2"])
        assert secret(lab, "m2") == b"hunter2"
        [server] = lab.get("-n kube-system pod kube-apiserver-m3", "m2")["spec"]["containers"]
        assert {"--event-ttl=2h", "--max-requests-inflight=555"} <= set(server["command"])
        assert {"name": "GOGC", "value": "80"} in server["env"]


class TestOneMasterWithNoEndpoint:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls):
        return one_master()

    def test_it_is_adopted_with_a_worker_that_is_a_minor_behind(self, lab, folder):
        assert "its kubelet is 1.33.4" in adopted.read(lab, ["m1", "w1"], folder).text
        adopted.take_over(lab, ["m1", "w1"], folder)
        assert lab.ssh("m1", "readlink /root/.kube/config") == "/etc/kubernetes/admin.conf"

    def test_it_can_be_given_back_and_adopted_again(self, lab, tmp_path):
        """Once site.yml has restarted the API server, the earlier installer's files go back first."""
        removal, putting_back = pages.examples("migrate/adopt.md", "sh")[-2:]
        lab.play(slipway_api_server_args=lab.settings().get("slipway_api_server_args", {}) | {"v": 1})
        server = lab.ssh("m1", "pidof kube-apiserver")
        for host in ("w1", "m1"):
            lab.ssh(host, putting_back)
        eventually(lambda: lab.ssh("m1", "pidof kube-apiserver") != server and is_control_plane_ready(lab), 240)
        assert "SLIPWAY" not in lab.ssh("m1", "cat /etc/kubernetes/manifests/*")
        record, files = removal.split("\n", 1)
        lab.ssh("m1", record)
        for host in ("m1", "w1"):
            lab.ssh(host, shlex.split(files)[-1])
        adopted.read(lab, ["m1", "w1"], tmp_path)
        adopted.take_over(lab, ["m1", "w1"], tmp_path)
        assert secret(lab, "m1") == b"hunter2"

    def test_it_grows_to_three_and_needs_its_first_master_no_more(self, lab):
        for master in ("m2", "m3"):
            lab.do("add", master)
            foreign.give_network(lab, master)
        lab.predicted()
        lab.assert_one_cluster(MASTERS, ["w1"])
        assert "--initial-cluster-state=existing" in lab.ssh("m1", "pgrep -a etcd")
        assert lab.play().changed == 0
        lab.do("stop", "m1")
        lab.start_pod("without", "w1", "m2")
        lab.do("start", "m1")
        eventually(lambda: lab.ready_nodes() == [*MASTERS, "w1"])

    def test_it_is_renewed_restored_and_reset(self, lab, folder):
        lab.set(slipway_backup_file=str(folder / "late.backup"), slipway_confirm="kubernetes")
        for playbook in ("renew_certs", "backup", "restore"):
            lab.play(playbook=f"playbooks/{playbook}.yml")
        assert secret(lab, "m1") == b"hunter2"
        lab.play(playbook="playbooks/reset.yml")
        for host in ("m1", "w1"):
            assert lab.ssh(host, "find /etc/kubernetes /var/lib/etcd -type f; pgrep -l 'kube|etcd'", check=False) == ""
            lab.ssh(host, "systemctl is-active containerd && test -x /usr/bin/kubelet")
