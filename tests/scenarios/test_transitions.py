"""What site.yml changes on a live cluster in several turns. The tests run in order."""

import base64

import pytest
from scenarios import foreign
from scenarios.harness import Lab
from scenarios.writes import Writes

MASTERS = ["m1", "m2", "m3"]


@pytest.fixture(scope="module")
def lab():
    lab = Lab(2, 2)
    lab.play()
    return lab


def stored(lab):
    return {base64.b64decode(entry["value"])[:8] for entry in lab.etcdctl("get --prefix /registry/secrets/")["kvs"]}


def promote(lab, worker):
    lab.edit(
        "hosts.yml", lambda groups: groups["masters"]["hosts"].update({worker: groups["nodes"]["hosts"].pop(worker)})
    )


def test_a_worker_becomes_a_master_with_its_pods_or_stays_a_worker(lab):
    lab.start_pod("stays", "w2")
    before = lab.get("node w2")["metadata"]["uid"], lab.ssh("w2", "pidof sleep")
    promote(lab, "w2")
    flag = {"kind": "ClusterConfiguration", "scheduler": {"extraArgs": {"no-such-flag": "1"}}}
    failed = lab.play(fails=True, slipway_host_settings={"w2": {"slipway_node_kubeadm_patches": [flag]}})
    assert "It is a worker again" in failed.text
    assert len(lab.etcdctl("member list")["members"]) == 2
    left = lab.ssh("w2", "find /etc/kubernetes -name '*.key' -o -name admin.conf; pidof etcd", check=False)
    assert left == "/etc/kubernetes/pki/kubelet.key"
    lab.predicted()
    lab.assert_one_cluster(["m1", "m2", "w2"], ["w1"])
    assert (lab.get("node w2")["metadata"]["uid"], lab.ssh("w2", "pidof sleep")) == before
    assert lab.play().changed == 0


def test_it_moves_to_an_external_balancer_and_on_to_another(lab):
    masters = ["m1", "m2", "w2"]
    writes = Writes(lab, "w1")
    lab.set(slipway_api_balancer="external", slipway_api_endpoint=f"{foreign.address('w1')}:9")
    refusal = lab.play(fails=True)
    assert ("does not reach slipway_api_endpoint" in refusal.text, refusal.changed) == (True, 0)
    for balancer in ("lb1", "lb2"):
        endpoint = foreign.give_balancer(lab, balancer, masters)
        lab.set(slipway_api_endpoint=endpoint)
        if balancer == "lb2":
            lab.play(kill_when=lambda output: output.count("Reconfigure the components") == 2)
            assert "was interrupted" in lab.play(playbook="playbooks/renew_certs.yml", fails=True).text
        lab.predicted()
        assert [
            host for host in (*masters, "w1") if endpoint not in lab.ssh(host, "cat /etc/kubernetes/kubelet.conf")
        ] == []
        for where in ("kube-system configmap kube-proxy", "kube-public configmap cluster-info"):
            assert endpoint in lab.kubectl(f"get -o yaml -n {where}")
        assert lab.ssh("w1", "pidof haproxy", check=False) == ""
        assert lab.play().changed == 0
        writes.check(f"the move to {balancer}")
    lab.do("stop", "lb1")
    lab.verify()
    writes.check("the end of lb1")
    writes.stop()


def test_encryption_is_turned_off_and_on(lab):
    lab.kubectl("create secret generic kept --from-literal=word=hunter2")
    for is_on in (False, True):
        lab.set(slipway_encrypt_secrets=is_on)
        lab.predicted()
        assert {start == b"k8s:enc:" for start in stored(lab)} == {is_on}
        assert base64.b64decode(lab.get("secret kept")["data"]["word"]) == b"hunter2"
        assert lab.play().changed == 0
