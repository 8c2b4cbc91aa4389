"""A master loses its disk, nodes leave, the data is restored, and the cluster ends."""

import time

from scenarios.cuts import after
from scenarios.harness import eventually

BACKUP, REMOVE, RESET, RESTORE = (f"playbooks/{name}.yml" for name in ("backup", "remove_node", "reset", "restore"))
STATUS = "playbooks/status.yml"
REMAINS = (
    "pgrep -l 'containerd|kube|etcd|haproxy|keepalived|coredns|pause'; iptables-save | grep -E 'KUBE|SLIPWAY';"
    " ip route show proto 83; nft list tables | grep slipway"
)


def assert_blank(cluster, host):
    assert cluster.lab.files(host) == cluster.blank_files[host], host
    # A process that was killed is listed until init has collected it.
    eventually(lambda: cluster.lab.ssh(host, REMAINS, check=False) == "", 10)


def test_wiped_master(cluster, lab):
    lab.do("stop", "m1")
    report = lab.status(fails=True, slipway_node_labels="a=b")
    problems = " ".join(report["problems"])
    assert not report["healthy"]
    assert "m1 is unreachable" in problems
    assert "etcd member m1 is unhealthy" in problems
    first = lab.doctor(fails=True)["findings"][0]
    assert (first["host"], first["kind"]) == ("m1", "unreachable")
    assert "etcd member m1 is unhealthy" in [effect["cause"] for effect in first["effects"]]
    assert "label and taint w1" in report["drift"]["cluster"]
    # The upgrade and the rotation took one, unless the run was resumed after them.
    kept = [each["path"].rpartition("/")[2] for each in report["backups"] if each["host"] == "m2"]
    assert sorted(kept) == cluster.backups("m2")

    lab.do("wipe", "m1")
    cluster.blank_files["m1"] = lab.files("m1")
    run = lab.predicted()
    assert "join the cluster" in run.of("m1")
    assert {host for host, _ in run.restarts} <= {"m1"}
    cluster.assert_whole("wiping and repairing m1")


def test_removal(cluster, lab):
    options = {"playbook": REMOVE, "slipway_remove": "m3,W2"}
    run = cluster.predicted_despite_blip("m1", after("PLAY [Drain"), **options)
    assert "Take m3, w2 out of the inventory" in run.text
    assert lab.play(**options).changed == 0
    cluster.masters.remove("m3")
    cluster.workers.remove("w2")
    for host in ("m3", "w2"):
        assert_blank(cluster, host)
        assert cluster.backups(host) == []
        assert not lab.answers(host, "m1", 2379)
        lab.unlist(host)
    assert {tuple(lab.backends(host)) for host in cluster.hosts} == {("10.77.0.11", "10.77.0.12")}
    eventually(lambda: "via 10.77.0.102" not in lab.ssh("w1", "ip route"), 60)
    cluster.assert_whole("removing m3 and w2, with SSH to m1 cut")


def test_restore(cluster, lab, tmp_path):
    file = str(tmp_path / "backup")
    began = time.time()
    lab.play(playbook=BACKUP, slipway_backup_file=file)
    lab.kubectl("delete secret before")
    lab.kubectl("create configmap afterwards")
    lab.predicted(playbook=RESTORE, slipway_backup_file=file)
    cluster.writes.excuse(began, time.time())
    assert "afterwards" not in lab.kubectl("get configmaps")
    # A restore stops every API server.
    cluster.assert_whole("a restore", longest=600)


def test_status(cluster, lab):
    before = [lab.processes(host) for host in cluster.hosts]
    check = lab.play("--check", playbook=STATUS)
    assert check.changed == 0
    assert "is healthy" in check.text
    report = lab.status()
    assert report["healthy"]
    assert (report["drift"]["hosts"], report["drift"]["cluster"]) == ([], [])
    assert [each["leader"] for each in report["etcd"]].count(True) == 1
    assert all(each["size"] > 0 for each in report["etcd"])
    assert lab.doctor()["findings"] == []
    assert [lab.processes(host) for host in cluster.hosts] == before
    cluster.assert_whole("a status report")


def test_reset(cluster, lab):
    cluster.writes.stop()
    lab.predicted(playbook=RESET)
    for host in cluster.hosts:
        assert_blank(cluster, host)
    assert lab.play(playbook=RESET).changed == 0
