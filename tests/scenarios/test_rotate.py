"""Keys are replaced on a live cluster. The tests of each class run in order."""

import base64
import json
import re
import time

import pytest
from scenarios.credentials import is_accepted, keys_in_etcd, leaked_admin, with_token
from scenarios.harness import Lab, eventually
from scenarios.writes import PodWrites, Writes

MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1", "w2"]
ALL = {"playbook": "playbooks/rotate.yml", "slipway_rotate": "ca,service-account-key,encryption-key"}
LEGACY = {
    "apiVersion": "v1",
    "kind": "Secret",
    "type": "kubernetes.io/service-account-token",
    "metadata": {"name": "legacy", "annotations": {"kubernetes.io/service-account.name": "default"}},
}


@pytest.fixture(scope="class")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rotation")


def build(folder, masters=3, workers=2, **settings):
    lab = Lab(masters, workers)
    files = {"slipway_backup_file": f"{folder}/backups/", "slipway_kubeconfig_file": str(folder / "admin.conf")}
    lab.set(**files, **settings, slipway_confirm="kubernetes")
    lab.play()
    lab.kubectl("create secret generic before --from-literal=word=hunter2")
    return lab


def word(lab):
    return base64.b64decode(lab.get("secret before")["data"]["word"])


def legacy_token(lab):
    return base64.b64decode(eventually(lambda: lab.get("secret legacy").get("data", {}).get("token"))).decode()


class TestALiveCluster:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls, folder):
        return build(folder)

    @pytest.fixture(scope="class")
    @classmethod
    def clients(cls, lab):
        return Writes(lab, "w1"), PodWrites(lab, "w1")

    def test_all_three_are_replaced_with_no_outage(self, lab, folder, clients):
        lab.kubectl("create -f -", stdin=json.dumps(LEGACY))
        admin = leaked_admin(lab, MASTERS)
        token = with_token(lab.kubectl("create token default --duration=9h"))
        old_legacy, old_keys = with_token(legacy_token(lab)), keys_in_etcd(lab)
        lab.predicted(**ALL, slipway_rotate_until="sign")
        assert lab.status()["rotation"]["stage"] == "sign"
        assert (lab.play(**ALL, slipway_rotate_until="sign").changed, lab.play().changed) == (0, 0)
        assert (is_accepted(lab, MASTERS, admin), is_accepted(lab, MASTERS, token)) == (True, True)
        for arguments in (["--check"], []):
            refusal = lab.play(*arguments, **ALL, fails=True)
            assert (f"caller/{clients[1].pod}." in refusal.text, refusal.changed) == (True, 0)
        for client in clients:
            client.check("the stages trust and sign")
            client.renew()
        lab.predicted(**ALL)
        for client in clients:
            client.check("the stage finish")
        assert [is_accepted(lab, MASTERS, login) for login in (admin, token, old_legacy)] == [False] * 3
        assert is_accepted(lab, MASTERS, with_token(legacy_token(lab)))
        assert (len(keys_in_etcd(lab) - old_keys), keys_in_etcd(lab) & old_keys, word(lab)) == (1, set(), b"hunter2")
        ca = lab.ssh("m1", "cat /etc/kubernetes/pki/ca.crt")
        trusted = lab.get("-n kube-system configmap extension-apiserver-authentication")["data"]
        assert (trusted["client-ca-file"].strip(), ca.count("BEGIN")) == (ca, 1)
        for config in (
            lab.get("-n kube-public configmap cluster-info")["data"]["kubeconfig"],
            (folder / "admin.conf").read_text(),
        ):
            assert base64.b64decode(re.search(r"authority-data: (\S+)", config)[1]).decode().strip() == ca
        lab.assert_one_cluster(MASTERS, WORKERS)
        assert (lab.play().changed, lab.status()["rotation"]) == (0, None)

    def test_it_is_killed_in_each_stage_while_a_worker_is_off(self, lab, folder, clients):
        admin = leaked_admin(lab, MASTERS)
        token, old_keys = with_token(lab.kubectl("create token default --duration=9h")), keys_in_etcd(lab)
        lab.do("stop", "w2")
        eventually(lambda: "w2" not in lab.ready_nodes())

        def kill_in(stage, task, count, **options):
            def is_due(output):
                return output.partition(f"and begin the stage {stage}")[2].count(task) >= count and not time.sleep(1.5)

            lab.play(**ALL, **options, kill_when=is_due)
            assert f"The stage {stage} of the rotation was interrupted" in lab.play(fails=True).text

        kill_in("trust", "Reconfigure the components", 2)
        kill_in("sign", "Reconfigure the components", 1)
        refusal = lab.play(**ALL, fails=True).text
        assert "may lack the new CA: w2." in refusal
        for client in clients:
            client.check("two killed stages")
            client.renew()
        kill_in("finish", "Reconfigure the components", 3, slipway_rotate_despite_dependents=True)
        lab.predicted(**ALL)
        for client in clients:
            client.check("a killed stage finish")
            client.stop()
        assert (is_accepted(lab, MASTERS, admin), is_accepted(lab, MASTERS, token)) == (False, False)
        assert (keys_in_etcd(lab) & old_keys, word(lab)) == (set(), b"hunter2")
        lab.do("start", "w2")
        assert "w2: it has a CA that the cluster no longer trusts" in " ".join(lab.status(fails=True)["problems"])
        lab.predicted()
        lab.assert_one_cluster(MASTERS, WORKERS)
        assert lab.play().changed == 0

    def test_the_backup_from_before_both_restores(self, lab, folder):
        first = str(min((folder / "backups").iterdir()))
        assert (
            "from before a rotation" in lab.predicted(playbook="playbooks/restore.yml", slipway_backup_file=first).text
        )
        lab.assert_one_cluster(MASTERS, WORKERS)
        assert (word(lab), lab.play().changed) == (b"hunter2", 0)


class TestOneMaster:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls, folder):
        return build(folder, 1, 1, slipway_ca_lifetime="100s")

    def test_it_recovers_from_an_expired_ca(self, lab, folder):
        eventually(lambda: "expired" in lab.ssh("m1", "kubectl get nodes 2>&1", check=False), 200)
        lab.set(slipway_ca_lifetime=None)
        assert "Replace it first" in lab.play(**ALL, fails=True).text
        lab.predicted(**ALL | {"slipway_rotate": "ca"})
        lab.play()
        lab.assert_one_cluster(["m1"], ["w1"])
        assert (word(lab), lab.status()["healthy"]) == (b"hunter2", True)

    def test_ones_own_ca_signs_while_a_master_joins_and_the_old_can_sign_again(self, lab, folder):
        lab.ssh(
            "m1",
            "cd /root && openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mine -keyout mine.key -out mine.crt"
            " -addext keyUsage=keyCertSign,digitalSignature",
        )
        lab.set(slipway_ca_cert=lab.ssh("m1", "cat /root/mine.crt"), slipway_ca_key=lab.ssh("m1", "cat /root/mine.key"))

        def issuer(host):
            return lab.ssh(host, "openssl x509 -noout -issuer -in /etc/kubernetes/pki/apiserver.crt")

        lab.play(**ALL | {"slipway_rotate": "ca"}, slipway_rotate_until="sign")
        for host in ("m2", "w2"):
            lab.do("add", host)
        lab.predicted()
        assert ["mine" in issuer(host) for host in ("m1", "m2")] == [True, True]
        lab.predicted(**ALL | {"slipway_rotate": "ca"}, slipway_rotate_until="trust")
        assert ["mine" in issuer(host) for host in ("m1", "m2")] == [False, False]
        lab.assert_one_cluster(["m1", "m2"], WORKERS)
        assert lab.play().changed == 0
