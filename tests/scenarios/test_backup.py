"""Backups, and restores in place and onto new masters. The tests run in order."""

import base64

import pytest
from scenarios.harness import Lab, eventually

OLD, NEW, WORKERS = ["m1", "m2", "m3"], ["m4", "m5", "m6"], ["w1", "w2"]
BACKUP, RESTORE = "playbooks/backup.yml", "playbooks/restore.yml"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("backups") / "my cluster.backup"


@pytest.fixture(scope="module")
def lab(file):
    made = Lab(3, 2)
    made.set(
        ansible_user="ops",
        slipway_confirm="kubernetes",
        slipway_backup_file=str(file),
        slipway_backup_passphrase="correct horse",
        slipway_backup_recipients="none",
        slipway_backup_schedule="Sun 03:30",
        slipway_backup_keep=2,
    )
    made.play()
    made.kubectl("create secret generic before --from-literal=word=hunter2")
    made.start_pod("survivor", "w1")
    return made


def revision(lab, on):
    return lab.etcdctl("get /", on)["header"]["revision"]


def assert_restored(lab, masters):
    on = masters[0]
    lab.assert_one_cluster(masters, WORKERS)
    assert base64.b64decode(lab.get("secret before", on)["data"]["word"]) == b"hunter2"
    assert "afterwards" not in lab.kubectl("get configmaps", on)
    assert lab.get("pod survivor", on)["status"]["containerStatuses"][0]["restartCount"] == 0


def test_a_backup_is_one_private_file_and_prints_no_key(lab, file):
    assert lab.play("--check", playbook=BACKUP).changed == 1
    assert not file.exists()
    run = lab.play("-vvv", "--diff", playbook=BACKUP)
    assert "PRIVATE KEY" not in run.output
    assert "correct horse" not in run.output
    assert (list(file.parent.iterdir()), file.stat().st_mode & 0o777) == ([file], 0o600)


def test_the_timer_keeps_the_newest_local_backups(lab):
    assert "slipway-backup.timer" in lab.ssh("m2", "systemctl list-timers")
    names = []
    for _ in range(3):
        names.append(lab.ssh("m2", "sleep 1; systemctl start slipway-backup && ls /var/backups/slipway | tail -1"))
    assert lab.ssh("m2", "ls -A /var/backups/slipway").split() == names[1:]


def test_a_damaged_backup_is_refused_before_anything_stops(lab, file, tmp_path):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    before = [lab.processes(host) for host in OLD]
    run = lab.play(playbook=RESTORE, fails=True, slipway_backup_file=str(tmp_path / "damaged"))
    assert "damaged is damaged" in run.text
    assert [lab.processes(host) for host in OLD] == before


def test_a_timer_s_backup_is_restored_after_quorum_is_lost_and_after_an_interruption(lab, tmp_path):
    local = tmp_path / "local.backup"
    local.write_bytes(base64.b64decode(lab.ssh("m2", "base64 $(ls /var/backups/slipway/* | tail -1)")))
    lab.kubectl("create configmap afterwards")
    seen = revision(lab, "m1")
    lab.do("stop", "m3")
    lab.do("wipe", "m2")
    options = {"playbook": RESTORE, "slipway_backup_file": str(local)}
    assert "m3: this master is unreachable" in lab.play(fails=True, **options).text
    lab.do("start", "m3")
    lab.ssh("m3", "rm /etc/kubernetes/manifests/etcd.yaml")

    lab.play(kill_when=lambda said: "Issue certificates, and start" in said, **options)
    assert "its restore was interrupted" in lab.play(fails=True).text
    lab.play(**options)
    assert_restored(lab, OLD)
    assert revision(lab, "m1") > seen + 10**9
    assert len(lab.ssh("m1", "ls -d /var/lib/slipway/etcd-*/snap/db").split()) == 2


def test_all_masters_are_lost_and_the_backup_goes_onto_new_ones(lab):
    lab.kubectl("create configmap afterwards")
    seen = revision(lab, "m1")
    for old, new in zip(OLD, NEW, strict=True):
        lab.do("stop", old)
        lab.unlist(old)
        lab.do("add", new)
    run = lab.predicted(playbook=RESTORE)
    assert "PRIVATE KEY" not in run.diff
    assert_restored(lab, NEW)
    assert revision(lab, "m4") > seen
    assert lab.backends("w1") == ["10.77.0.14", "10.77.0.15", "10.77.0.16"]
    eventually(lambda: lab.kubectl("exec survivor -- nslookup kubernetes.default.svc.cluster.local", "m4"), 30)
    assert lab.play().changed == 0
    lab.do("add", "w3")
    lab.play("--limit", "w3")
    lab.assert_one_cluster(NEW, [*WORKERS, "w3"])
