"""A live cluster is hardened, and its timers' backups are encrypted. The tests run in order.

kube-bench judges too, if SLIPWAY_LAB_PROGRAMS has it.
"""

import base64
import json
import os
import subprocess
from pathlib import Path

import pyrage
import pytest
from scenarios.harness import Lab

KUBE_BENCH = Path(os.environ.get("SLIPWAY_LAB_PROGRAMS", "/nonexistent"), "kube-bench")


@pytest.fixture(scope="module")
def lab():
    lab = Lab(1, 1)
    lab.play()
    return lab


def results(lab, folder, *arguments, **options):
    file = folder / "compliance.json"
    lab.play(*arguments, playbook="playbooks/compliance.yml", slipway_compliance_file=str(file), **options)
    return {control["id"]: control for control in json.loads(file.read_text())["controls"]}


def failing(controls):
    return sorted(number for number, control in controls.items() if control["result"] == "fail")


def test_a_new_cluster_fails_only_what_has_a_price(lab, tmp_path):
    assert set(failing(results(lab, tmp_path, fails=True))) == {
        *("1.1.12", "1.2.3", "1.2.9", "1.2.29", "1.2.30"),
        *("4.1.1", "4.1.9", "4.2.12", "4.2.13", "4.2.14"),
    }


def test_with_the_profile_no_control_fails_and_a_new_worker_is_reached(lab, tmp_path):
    lab.set(slipway_profile="cis")
    lab.predicted()
    lab.do("add", "w2")
    lab.predicted()
    for node in ("w1", "w2"):
        lab.start_pod(f"on-{node}", node)
        assert lab.kubectl(f"exec on-{node} -- echo verified") == "verified"
    assert (failing(results(lab, tmp_path)), lab.play().changed) == ([], 0)


def of_kube_bench(lab, host, targets):
    lab.ssh(host, "tar -x -C /root", subprocess.check_output(["tar", "-ch", "-C", KUBE_BENCH.parent, KUBE_BENCH.name]))
    said = lab.ssh(host, f"cd /root/kube-bench && ./kube-bench run --benchmark cis-1.12 --targets {targets} --json")
    return {
        result["test_number"]: result["status"]
        for section in json.loads(said)["Controls"]
        for group in section["tests"]
        for result in group["results"]
    }


@pytest.mark.skipif(not KUBE_BENCH.exists(), reason="needs kube-bench")
def test_kube_bench_agrees(lab, tmp_path):
    ours = results(lab, tmp_path)
    theirs = of_kube_bench(lab, "m1", "master,etcd,controlplane,node,policies")
    assert set(theirs) == set(ours)
    for seen in (theirs, of_kube_bench(lab, "w1", "node")):
        assert {
            number: status for number, status in seen.items() if ours[number]["automated"] and status != "PASS"
        } == {}
    print(
        {
            number: (status, ours[number]["result"])
            for number, status in theirs.items()
            if (status == "PASS") != (ours[number]["result"] == "pass")
        }
    )


def test_a_loose_file_fails_its_control_until_it_is_excepted_or_put_back(lab, tmp_path):
    lab.ssh("m1", "chmod 640 /etc/kubernetes/scheduler.conf")
    found = results(lab, tmp_path, fails=True)
    assert (failing(found), found["1.1.15"]["evidence"]) == (
        ["1.1.15"],
        "m1: /etc/kubernetes/scheduler.conf has mode 640",
    )
    assert (
        results(lab, tmp_path, slipway_compliance_exceptions={"1.1.15": "An agent reads it."})["1.1.15"]["result"]
        == "excepted"
    )
    assert lab.predicted().actions == {("m1", "restrict the files' permissions")}
    assert failing(results(lab, tmp_path)) == []


def test_age_opens_a_timers_backup_and_restore_takes_it(lab, tmp_path):
    lab.offer_packages("m1", "age")
    identity = pyrage.x25519.Identity.generate()
    lab.set(
        slipway_backup_schedule="yearly",
        slipway_backup_recipients=str(identity.to_public()),
        slipway_backup_command="cp {} /srv/vault/",
    )
    lab.predicted()
    lab.kubectl("create secret generic saved --from-literal=word=hunter2")
    lab.ssh("m1", "! systemctl start slipway-backup")
    assert "slipway_backup_command exited with 1" in lab.play(playbook="playbooks/status.yml", fails=True).text
    lab.ssh("m1", "mkdir -p /srv/vault && systemctl start slipway-backup")
    lab.play(playbook="playbooks/status.yml")
    assert "pki/ca.key" in lab.ssh("m1", "age --decrypt --identity - /srv/vault/*.backup | tar -tz", str(identity))
    (tmp_path / "timer.backup").write_bytes(base64.b64decode(lab.ssh("m1", "base64 /srv/vault/*.backup")))
    lab.kubectl("delete secret saved")
    restore = {
        "playbook": "playbooks/restore.yml",
        "slipway_backup_file": str(tmp_path / "timer.backup"),
        "slipway_confirm": "kubernetes",
    }
    assert "Give its identity" in lab.play(**restore, fails=True).text
    lab.play(**restore, slipway_backup_identity=str(identity))
    assert base64.b64decode(lab.get("secret saved")["data"]["word"]) == b"hunter2"
    assert (failing(results(lab, tmp_path)), lab.play().changed) == ([], 0)
