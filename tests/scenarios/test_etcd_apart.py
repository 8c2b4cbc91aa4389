"""Two masters, and etcd on three hosts of its own. The tests run in order."""

import base64
import json

import pytest
from scenarios import foreign
from scenarios.harness import Lab, eventually
from scenarios.writes import Writes

MEMBERS = ["e1", "e2", "e3"]


def two_masters(folder):
    lab = Lab(2, 1, "1.33")
    for host in MEMBERS:
        lab.do("add", host)
    lab.set(slipway_backup_file=str(folder / "cluster.backup"), slipway_confirm="kubernetes")
    return lab


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return two_masters(tmp_path_factory.mktemp("backups"))


def members(lab, on):
    return sorted(member["name"] for member in lab.etcdctl("member list", on)["members"])


def test_it_is_built_as_predicted(lab):
    lab.predicted()
    assert (members(lab, "e1"), lab.ready_nodes()) == (MEMBERS, ["m1", "m2", "w1"])
    assert lab.ssh("m1", "pidof etcd", check=False) == ""
    assert (
        lab.ssh("e1", "pidof kubelet; ls /etc/kubernetes/pki/ca.* /etc/kubernetes/pki/etcd/ca.key", check=False) == ""
    )
    assert lab.play().changed == 0


def test_it_survives_the_loss_of_a_master_and_a_member(lab, tmp_path):
    lab.kubectl("create secret generic before --from-literal=word=hunter2")
    lab.play(playbook="playbooks/backup.yml")
    writes = Writes(lab, "w1")
    for host in ("m1", "e1"):
        lab.do("stop", host)
    writes.check("the loss of m1 and e1", "m2", longest=45)
    run = lab.play(playbook="playbooks/status.yml", fails=True, slipway_status_file=str(tmp_path / "status.json"))
    assert "etcd member e1 is unhealthy" in run.text
    assert len(json.loads((tmp_path / "status.json").read_text())["etcd"]) == 3
    writes.stop()


def test_it_is_restored_after_all_of_etcd_and_a_master_are_lost(lab):
    for host in ("m1", *MEMBERS):
        lab.do("wipe", host)
    lab.predicted(playbook="playbooks/restore.yml")
    assert (members(lab, "e1"), lab.ready_nodes()) == (MEMBERS, ["m1", "m2", "w1"])
    assert base64.b64decode(lab.get("secret before")["data"]["word"]) == b"hunter2"
    assert "writer" not in lab.kubectl("get namespaces")
    assert lab.play().changed == 0


def test_a_member_is_added_removed_and_repaired(lab):
    lab.do("add", "e4")
    lab.predicted()
    lab.remove("e1")
    lab.unlist("e1")
    assert lab.ssh("e1", "pidof etcd", check=False) == ""
    lab.ssh("e2", "systemctl stop etcd && rm -r /var/lib/etcd/member")
    lab.predicted()
    assert members(lab, "e2") == ["e2", "e3", "e4"]
    assert f"{foreign.address('e1')}:" not in lab.ssh("m1", "pgrep -a kube-apiserver")
    assert lab.play().changed == 0


def test_it_is_renewed_defragmented_and_upgraded_while_a_client_writes(lab):
    writes, before = Writes(lab, "w1"), lab.ssh("e3", "cat /etc/kubernetes/pki/etcd/peer.crt")
    for playbook in ("renew_certs", "defrag"):
        lab.play(playbook=f"playbooks/{playbook}.yml")
    assert lab.ssh("e3", "cat /etc/kubernetes/pki/etcd/peer.crt") != before
    lab.set(**lab.of_version("1.34.3"))
    lab.predicted(playbook="playbooks/upgrade.yml")
    writes.check("a renewal, a defragmentation and an upgrade", longest=15)
    writes.stop()
    assert lab.play().changed == 0


def test_its_cas_are_replaced(lab):
    before = lab.ssh("e3", "cat /etc/kubernetes/pki/etcd/ca.crt")
    lab.predicted(playbook="playbooks/rotate.yml", slipway_rotate="ca")
    [after] = {lab.ssh(host, "cat /etc/kubernetes/pki/etcd/ca.crt") for host in ("m1", "e2", "e3")}
    assert (after.count("BEGIN"), before in after, lab.play().changed) == (1, False, 0)
    lab.play(playbook="playbooks/status.yml")


def test_another_cluster_uses_that_etcd_as_someone_elses(lab):
    def pem(name):
        return lab.ssh("m1", f"cat /etc/kubernetes/pki/{name}") + "\n"

    left = ["e2", "e3", "e4"]
    given = {
        "slipway_etcd_endpoints": [f"https://{foreign.address(host)}:2379" for host in left],
        "slipway_etcd_ca": pem("etcd/ca.crt"),
        "slipway_etcd_cert": pem("apiserver-etcd-client.crt"),
        "slipway_etcd_key": pem("apiserver-etcd-client.key"),
    }
    lab.do("wipe", "m1")
    for host in ("m2", "w1"):
        lab.do("stop", host)
    for host in ("m2", "w1", *left):
        lab.unlist(host)
    before = [lab.ssh(host, "pidof etcd") for host in left]
    lab.set(**given, slipway_api_server_args={"etcd-prefix": "/second"})
    run = lab.play(fails=True, slipway_etcd_endpoints=f"https://{foreign.address('e2')}:2999")
    assert ("2999" in run.text, run.changed) == (True, 0)
    assert "PRIVATE KEY" not in lab.predicted().diff
    eventually(lambda: lab.ready_nodes() == ["m1"])
    assert lab.play().changed == 0
    lab.play(playbook="playbooks/reset.yml")
    assert [lab.ssh(host, "pidof etcd") for host in left] == before
    assert lab.etcdctl("get /second/namespaces/default", "e2")["count"] == 1
