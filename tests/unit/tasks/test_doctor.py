"""The playbook doctor, and what site tries before it initialises a cluster, under real Ansible."""

import json
import subprocess
import tarfile

from unit import recorded

FILES = ("-e", "slipway_doctor_file=doctor.json", "-e", "slipway_support_file=out/support.tar.gz")


def run(folder, playbook, *arguments, status=0):
    call = recorded.invocation(folder, f"playbooks/{playbook}.yml", *arguments)
    done = subprocess.run(**call, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
    assert done.returncode == status, done.stdout
    return " ".join(done.stdout.split())


def test_a_check_reports_and_writes_nothing(tmp_path):
    recorded.write(tmp_path, recorded.estate(1))
    assert "The hosts hold no cluster. The doctor found no fault" in run(tmp_path, "doctor", "--check", *FILES)
    assert [name for name in ("doctor.json", "out") if (tmp_path / name).exists()] == []


def test_a_host_that_is_lost_meanwhile_is_the_finding_and_the_bundle_has_the_others(tmp_path):
    estate = recorded.estate(1).setting(reconnect_timeout=0, https_proxy="http://me:hunter2@proxy.example.com:3128")
    recorded.write(tmp_path, estate)
    (tmp_path / "losses").write_text("198.18.0.4 host\n198.18.0.4 collecting")
    assert "The support bundle lacks w1" in run(tmp_path, "doctor", *FILES, status=2)
    [finding] = json.loads((tmp_path / "doctor.json").read_text())["findings"]
    assert (finding["kind"], finding["host"]) == ("unreachable", "w1")
    with tarfile.open(tmp_path / "out/support.tar.gz") as archive:
        texts = {each.name.partition("/")[2]: archive.extractfile(each).read().decode() for each in archive}
    assert {name.split("/")[1] for name in texts if name.startswith("hosts/")} == {"m1", "m2", "m3"}
    assert json.loads(texts["settings.json"])["all"]["slipway_https_proxy"] == "(hidden)"
    assert json.loads(texts["versions.json"])["slipway"]
    assert list((tmp_path / "out").iterdir()) == [tmp_path / "out/support.tar.gz"]


def test_hosts_that_do_not_answer_are_not_taken_for_blank(tmp_path):
    recorded.write(tmp_path, recorded.estate(0).applied())
    (tmp_path / "losses").write_text("\n".join(f"198.18.0.{number} observe" for number in (1, 2, 3)))
    assert "No host that answers holds a cluster. The doctor found 3 faults." in run(tmp_path, "doctor", status=2)


def test_a_blank_host_that_site_would_refuse_is_not_fit(tmp_path):
    recorded.write(tmp_path, recorded.estate(0).having("m2", cpus=1))
    assert "1. m2: a master needs 2 CPUs, and it has 1." in run(tmp_path, "doctor", status=2)


def test_site_refuses_a_small_disk_and_only_warns_of_a_slow_one(tmp_path):
    recorded.write(tmp_path, recorded.estate(0))
    slow = {"directory": "/var/lib", "median": 0.02, "percentile_99": 0.2}
    (tmp_path / "fitness").write_text(json.dumps({"disk_sync": slow}))
    assert "m1: the disk of /var/lib is slow for etcd" in run(tmp_path, "site", "--check")
    small = {"kind": "disk", "subject": "/var/lib", "used": 0, "limit": 1 << 30, "holds_images": True}
    (tmp_path / "fitness").write_text(json.dumps({"gauges": [small]}))
    assert "m1: the disk of /var/lib lacks the 2.0 GiB" in run(tmp_path, "site", status=2)
