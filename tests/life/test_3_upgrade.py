"""Kubernetes is upgraded and the hosts are patched, while the workload stays up."""

import json

from life.cluster import NEW, OLD, OUTAGE
from scenarios import shop
from scenarios.cuts import after
from scenarios.harness import CONTROL_PLANE, eventually
from slipway_lab import bundle, derived

UPGRADE, MAINTAIN = "playbooks/upgrade.yml", "playbooks/maintain.yml"


def tasks_file(folder, name, command):
    path = folder / f"{name}.yml"
    path.write_text(json.dumps([{"name": name, "ansible.builtin.shell": command}]))
    return str(path)


def test_refused_upgrade(cluster, lab, tmp_path):
    def programs():
        return [lab.ssh(host, "stat -c '%n %Y' /usr/local/bin/*") for host in cluster.hosts]

    gapped = tmp_path / "bundle"
    with derived.from_bundle(bundle.ensure(NEW), gapped) as files:
        files[:] = [each for each in files if each["name"] != "kube-proxy"]
    lab.kubectl("create pdb strict --selector=app=shop --min-available=2")
    eventually(lambda: lab.get("pdb strict")["status"]["expectedPods"])
    before = programs()
    run = lab.play(playbook=UPGRADE, fails=True, slipway_version=NEW, slipway_bundle=str(gapped))
    assert "The disruption budget default/strict would block the drain of w" in run.text
    assert f"slipway_bundle lacks registry.k8s.io/kube-proxy:v{NEW}" in run.text
    assert run.changed == 0
    assert programs() == before
    lab.kubectl("delete pdb strict")
    cluster.assert_whole("a refused upgrade")


def test_trial(cluster, lab):
    def api_server():
        version = json.loads(lab.kubectl("get --raw /version"))
        return version["gitVersion"][1:7], version["emulationMinor"]

    run = lab.predicted(playbook=UPGRADE, slipway_upgrade_until="trial", **lab.of_version(NEW))
    assert run.restarts == {(master, pod) for master in cluster.masters for pod in CONTROL_PLANE}
    assert api_server() == (NEW, "33")
    cluster.assert_whole("a trial")
    lab.predicted(playbook=UPGRADE)
    assert api_server() == (OLD, "33")
    cluster.assert_whole("the way back from a trial")


def test_upgrade(cluster, lab, tmp_path):
    backups = {master: set(cluster.backups(master)) for master in cluster.masters}
    certificate = lab.ssh("m1", "cat /etc/kubernetes/pki/apiserver.crt")
    lab.set(**lab.of_version(NEW))
    options = {"playbook": UPGRADE}
    for word in ("before", "after"):
        note = f"echo {word} $(/usr/local/bin/kubelet --version) >>/root/hooks"
        options[f"slipway_upgrade_{word}_node"] = tasks_file(tmp_path, word, note)

    with shop.staying_open(lab, cluster.workers, "an upgrade", OUTAGE):
        check = lab.play("--check", "--diff", **options)
        second_turn = after("PLAY [Upgrade the control planes", "PLAY [Upgrade the control planes")
        killed = lab.play(kill_when=second_turn, **options)
        assert f"its upgrade to {NEW} is not finished. Run upgrade.yml again." in lab.play(fails=True).text
        canary = lab.play(slipway_upgrade_until="canary", slipway_upgrade_canaries="w2", **options)
        assert f"The kubelet of w1 still runs Kubernetes {OLD}" in canary.text
        assert lab.play().changed == 0
        rest = lab.play(**options)
    assert killed.actions | canary.actions | rest.actions == check.actions

    assert_runs_the_new_version(lab)
    assert_keeps_its_settings(lab)
    assert lab.ssh("m1", "cat /etc/kubernetes/pki/apiserver.crt") == certificate
    for host in cluster.hosts:
        noted = [line[:24] for line in lab.ssh(host, "cat /root/hooks").splitlines()]
        assert noted == ["before Kubernetes v1.33.", f"after Kubernetes v{NEW}"]
    for master in cluster.masters:
        assert sum(name.endswith("-upgrade.backup") for name in set(cluster.backups(master)) - backups[master]) == 1
    assert lab.play().changed == 0
    assert lab.play(**options).changed == 0
    down = lab.play(playbook=UPGRADE, fails=True, **lab.of_version(OLD))
    assert f"{OLD} is older than the cluster's {NEW}, and Kubernetes cannot be downgraded" in down.text
    assert down.changed == 0
    cluster.assert_whole("an upgrade that was killed once")


def assert_runs_the_new_version(lab):
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:7] for node in lab.get("nodes")["items"]} == {f"v{NEW}"}
    # An old CoreDNS serves on for five seconds after its deletion.
    staying = [pod for pod in lab.get("-n kube-system pods")["items"] if "deletionTimestamp" not in pod["metadata"]]
    images = {each["image"] for pod in staying for each in pod["spec"]["containers"]}
    assert {image.rpartition(":")[2] for image in images if "etcd" not in image} == {f"v{NEW}", "v1.12.1"}
    assert "v1.33" not in lab.ssh("w1", "ctr -n k8s.io images ls -q 'labels.\"io.cri-containerd.pinned\"==pinned'")


def assert_keeps_its_settings(lab):
    assert [lab.get(f"node {name}")["status"]["capacity"]["pods"] for name in ("w1", "w2")] == ["77", "110"]
    assert "--event-ttl=2h" in lab.ssh("m2", "pgrep -a kube-apiserver")
    assert lab.get("-n kube-system pod etcd-m3")["metadata"]["labels"]["mine"] == "yes"


def test_maintenance(cluster, lab, tmp_path):
    def boots():
        return {host: lab.ssh(host, "cat /proc/sys/kernel/random/boot_id") for host in cluster.hosts}

    patch = tasks_file(tmp_path, "Patch", "echo patched >>/root/patched")
    options = {"playbook": MAINTAIN, "slipway_maintain_tasks": patch, "slipway_maintain_reboot": "always"}
    before = boots()
    with shop.staying_open(lab, cluster.workers, "two reboots", OUTAGE):
        lab.predicted("--limit", "m2,w2", **options)
    assert [host for host, boot in boots().items() if boot != before[host]] == ["m2", "w2"]
    assert [lab.ssh(host, "cat /root/patched") for host in ("m2", "w2")] == ["patched", "patched"]
    cluster.assert_whole("maintenance")
