"""Rotations that are killed, undone or overdue. The tests of each class run in order."""

import base64
import time

import pytest
from scenarios.credentials import is_accepted, keys_in_etcd, leaked_admin, with_token
from scenarios.harness import Lab, eventually
from scenarios.writes import PodWrites, Writes

MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1", "w2"]
ALL = {"playbook": "playbooks/rotate.yml", "slipway_rotate": "ca,service-account-key,encryption-key"}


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


class TestALiveCluster:
    @pytest.fixture(scope="class")
    def lab(self, folder):
        return build(folder)

    @pytest.fixture(scope="class")
    def clients(self, lab):
        return Writes(lab, "w1"), PodWrites(lab, "w1")

    def test_it_is_killed_in_each_stage_while_a_worker_is_off(self, lab, clients):
        admin = leaked_admin(lab, MASTERS)
        token, old_keys = with_token(lab.kubectl("create token default --duration=9h")), keys_in_etcd(lab)
        lab.do("stop", "w2")
        eventually(lambda: "w2" not in lab.ready_nodes())

        def kill_in(stage, task, count, **options):
            def is_due(output):
                return output.partition(f"Open the stage {stage}")[2].count(task) >= count and not time.sleep(1.5)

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
        assert [is_accepted(lab, MASTERS, login) for login in (admin, token)] == [False, False]
        assert (keys_in_etcd(lab) & old_keys, word(lab)) == (set(), b"hunter2")
        lab.do("start", "w2")
        assert "w2: it has a CA that the cluster no longer trusts" in " ".join(lab.status(fails=True)["problems"])
        lab.predicted()
        lab.assert_one_cluster(MASTERS, WORKERS)
        assert lab.play().changed == 0

    def test_the_backup_from_before_the_rotation_restores(self, lab, folder):
        first = str(min((folder / "backups").iterdir()))
        assert (
            "from before a rotation" in lab.predicted(playbook="playbooks/restore.yml", slipway_backup_file=first).text
        )
        lab.assert_one_cluster(MASTERS, WORKERS)
        assert (word(lab), lab.play().changed) == (b"hunter2", 0)


class TestOneMaster:
    @pytest.fixture(scope="class")
    def lab(self, folder):
        return build(folder, 1, 1, slipway_ca_lifetime="100s")

    def test_it_recovers_from_an_expired_ca(self, lab):
        eventually(lambda: "expired" in lab.ssh("m1", "kubectl get nodes 2>&1", check=False), 200)
        lab.set(slipway_ca_lifetime=None)
        assert "Replace it first" in lab.play(**ALL, fails=True).text
        lab.predicted(**ALL | {"slipway_rotate": "ca"})
        lab.play()
        lab.assert_one_cluster(["m1"], ["w1"])
        assert (word(lab), lab.status()["healthy"]) == (b"hunter2", True)

    def test_ones_own_ca_signs_while_a_master_joins_and_the_old_can_sign_again(self, lab):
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
