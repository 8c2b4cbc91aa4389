"""3 + 2 from 1.33 to 1.34 through a trial and a canary, and back from each, under load. In order."""

import json

import pytest
from scenarios import shop
from scenarios.harness import Lab
from scenarios.writes import Writes

UPGRADE = "playbooks/upgrade.yml"
OLD, NEW, EARLIER_PATCH = "1.33.4", "1.34.3", "1.34.0"
MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1", "w2"]
PODS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


@pytest.fixture(scope="module")
def lab():
    made = Lab(3, 2, OLD)
    made.play()
    shop.deploy(made)
    made.set(**made.of_version(NEW))
    return made


@pytest.fixture(scope="module")
def writes(lab):
    return Writes(lab, "w1")


@pytest.fixture(autouse=True)
def _nothing_is_lost(request, lab, writes):
    with shop.staying_open(lab, WORKERS, request.node.name, 10):
        yield
    writes.check(request.node.name)


def kubelets(lab):
    return [node["status"]["nodeInfo"]["kubeletVersion"][1:7] for node in lab.get("nodes")["items"]]


def api_servers(lab):
    """Each one's release, and the minor version as which it behaves."""
    replies = (lab.kubectl("get --raw /version --server=https://$(hostname):6443", host) for host in MASTERS)
    return {(reply["gitVersion"][1:7], reply["emulationMinor"]) for reply in map(json.loads, replies)}


def test_a_trial_moves_neither_etcd_nor_a_kubelet(lab):
    before = [lab.ssh(host, "pidof etcd kubelet") for host in MASTERS]
    run = lab.predicted(playbook=UPGRADE, slipway_upgrade_until="trial")
    assert run.restarts == {(host, pod) for host in MASTERS for pod in PODS}
    assert f"has {NEW} on trial, and behaves as 1.33" in run.text
    assert (api_servers(lab), kubelets(lab)) == ({(NEW, "33")}, [OLD] * 5)
    assert [lab.ssh(host, "pidof etcd kubelet") for host in MASTERS] == before
    assert "resource.k8s.io/v1\n" not in lab.kubectl("api-versions") + "\n"
    assert lab.play(playbook=UPGRADE, slipway_upgrade_until="trial").changed == 0
    assert lab.play().changed == 0
    assert [node["on_trial"] for node in lab.status()["nodes"]] == [True] * 3 + [False] * 2


def test_the_trial_goes_back(lab):
    lab.predicted(playbook=UPGRADE, **lab.of_version(OLD))
    assert (api_servers(lab), kubelets(lab)) == ({(OLD, "33")}, [OLD] * 5)
    assert lab.play(playbook=UPGRADE, **lab.of_version(OLD)).changed == 0
    assert lab.play(**lab.of_version(OLD)).changed == 0


def test_another_trial_goes_on_to_a_canary(lab):
    lab.play(playbook=UPGRADE, slipway_upgrade_until="trial")
    options = {"playbook": UPGRADE, "slipway_upgrade_until": "canary", "slipway_upgrade_canaries": "w2"}
    lab.predicted(**options)
    assert (api_servers(lab), kubelets(lab)) == ({(NEW, "34")}, [NEW, NEW, NEW, OLD, NEW])
    assert lab.play(**options).changed == 0
    assert lab.play().changed == 0
    report = lab.status()
    assert (report["drift"]["hosts"], f"w1 still runs Kubernetes {OLD}" in " ".join(report["notes"])) == ([], True)


def test_in_the_pause_site_maintain_and_the_timers_work(lab, tmp_path):
    lab.set(slipway_node_kubelet_config={"maxPods": 99})
    assert lab.predicted().restarts == {(host, "kubelet") for host in MASTERS + WORKERS}
    assert {node["status"]["capacity"]["pods"] for node in lab.get("nodes")["items"]} == {"99"}
    lab.ssh("m1", "systemctl start slipway-backup.service slipway-renew.service")
    lab.ssh("w1", "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*")
    patch = tmp_path / "patch.yml"
    patch.write_text(json.dumps([{"name": "Patch", "ansible.builtin.command": "touch /root/patched"}]))
    run = lab.play("--limit", "w1", playbook="playbooks/maintain.yml", slipway_maintain_tasks=str(patch))
    assert ("drain w1" in run.text, lab.ssh("w1", "ls /root/patched"), lab.cordoned()) == (True, "/root/patched", [])
    assert kubelets(lab) == [NEW, NEW, NEW, OLD, NEW]


def test_the_canary_goes_back(lab):
    run = lab.predicted(playbook=UPGRADE, **lab.of_version(OLD))
    assert "Only the workers go back" in run.text
    assert (api_servers(lab), kubelets(lab)) == ({(NEW, "34")}, [NEW, NEW, NEW, OLD, OLD])
    assert lab.play(playbook=UPGRADE, **lab.of_version(OLD)).changed == 0
    assert lab.play().changed == 0


def test_the_upgrade_is_finished_and_then_names_the_backup_as_the_way_back(lab):
    lab.predicted(playbook=UPGRADE)
    assert kubelets(lab) == [NEW] * 5
    assert lab.play().changed == 0
    refused = lab.play(playbook=UPGRADE, fails=True, **lab.of_version(OLD))
    assert ("cannot be downgraded" in refused.text, "-upgrade.backup" in refused.text) == (True, True)


def test_the_cluster_goes_back_by_a_patch_release(lab):
    lab.set(**lab.of_version(EARLIER_PATCH))
    run = lab.predicted(playbook=UPGRADE)
    assert "The cluster goes back" in run.text
    assert (api_servers(lab), kubelets(lab)) == ({(EARLIER_PATCH, "34")}, [EARLIER_PATCH] * 5)
    assert lab.play(playbook=UPGRADE).changed == 0
    assert lab.play().changed == 0
