"""Jobs as AWX runs them: ansible-runner, the installed tarball, a new home each time, and no ansible.cfg."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from scenarios.harness import INVENTORY, LAB, LAST_OUTPUT, ROOT, Lab
from unit import pages

PAGE = pages.sections("operate/awx.md", "yaml")
ENDPOINT = "https://10.77.0.11:6443"


@dataclass
class Job:
    status: int
    output: str
    artifacts: dict

    @property
    def result(self):
        return self.artifacts["slipway_result"]


@pytest.fixture(scope="module")
def lab():
    return Lab(3, 1, "1.33.4")


@pytest.fixture(scope="module")
def run_job(lab, tmp_path_factory):
    installed = tmp_path_factory.mktemp("installed")
    galaxy = [Path(sys.executable).with_name("ansible-galaxy"), "collection"]
    quiet = {"cwd": installed, "check": True, "stdin": subprocess.DEVNULL, "capture_output": True}
    subprocess.run([*galaxy, "build", ROOT], **quiet)
    subprocess.run([*galaxy, "install", "--force", "-p", ".", *installed.glob("*.tar.gz")], **quiet)

    def run(playbook, options="", after=None):
        """`after` is the job before it in a workflow, whose artifacts AWX makes extra variables."""
        with tempfile.TemporaryDirectory() as directory:
            home = Path(directory)
            shutil.copytree(INVENTORY, home / "inventory")
            for name, text in {
                "project/job.yml": playbook,
                "env/extravars": json.dumps(after.artifacts if after else {}),
            }.items():
                (home / name).parent.mkdir()
                (home / name).write_text(text)
            env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
            env |= {"HOME": directory, "ANSIBLE_COLLECTIONS_PATH": str(installed)}
            command = [LAB, "run", "ansible-runner", "run", home, "--playbook=job.yml", f"--cmdline={options}"]
            done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            events = [json.loads(file.read_text()) for file in home.glob("artifacts/*/job_events/*.json")]
        # What AWX shows is the events' text.
        text = "\n".join(event.get("stdout", "") for event in sorted(events, key=lambda event: event["counter"]))
        output = re.sub(r"\x1b\[[0-9;]*m|\r", "", text)
        LAST_OUTPUT.write_text(output + done.stderr)
        assert "PRIVATE KEY" not in json.dumps(events)
        assert "client-key-data" not in json.dumps(events)
        [stats] = (event["event_data"] for event in events if event["event"] == "playbook_on_stats")
        print(f"--- {playbook.split()[-1]} {options}: status {done.returncode}, {len(output.splitlines())} lines")
        return Job(done.returncode, output, stats.get("artifact_data", {}))

    return run


def importing(name):
    return PAGE["Add the playbooks to your project"][0].replace(".site", f".{name}")


def assert_readable(job, *lines):
    """Each of these begins a line of its own, and no line is a dump of data."""
    starts = [line.strip(' "') for line in job.output.splitlines()]
    assert [line for line in lines if not any(start.startswith(line) for start in starts)] == [], job.output
    assert [line for line in starts if len(line) > 300 or "\\n" in line] == []
    assert [line for line in starts if "WARNING" in line and "is slow for etcd" not in line] == []


def facts(job):
    return job.status, *(job.result[key] for key in ("verdict", "changed", "version", "endpoint"))


def test_a_workflow_checks_and_then_installs(lab, run_job):
    check = run_job(importing("site"), "--check --diff")
    assert (facts(check), check.result["check_mode"]) == ((0, "succeeded", True, "1.33.4", ENDPOINT), True)
    assert "m1: init the cluster" in check.result["changes"]
    install = run_job(importing("site"), after=check)
    assert (install.status, install.result) == (0, check.result | {"check_mode": False})
    assert_readable(
        install, "m1  init   master m1", "1. Prepare the hosts", "Cluster kubernetes runs Kubernetes 1.33.4"
    )
    lab.assert_one_cluster(["m1", "m2", "m3"], ["w1"])


def test_the_nightly_job_fails_only_on_drift(lab, run_job):
    def nightly():
        status = run_job(importing("status"))
        assert facts(status) == (0, "healthy", False, "1.33.4", ENDPOINT)
        assert_readable(status, "Cluster kubernetes is healthy.", "HOST ", "w1 ")
        return run_job(PAGE["A nightly drift job"][0], after=run_job(importing("site"), "--check", after=status))

    assert nightly().status == 0
    lab.ssh("w1", "echo '# by hand' >> /etc/sysctl.d/99-zz-slipway.conf")
    report = nightly()
    assert (report.status, "w1: write /etc/sysctl.d/99-zz-slipway.conf" in report.output) == (2, True)


def test_an_upgrade_says_where_its_backups_are(lab, run_job):
    lab.set(**lab.of_version("1.34.3"))
    refused = run_job(importing("site"))
    assert facts(refused) == (2, "refused", False, None, None)
    assert_readable(refused, "- ")
    upgrade = run_job(importing("upgrade"), after=refused)
    assert facts(upgrade) == (0, "succeeded", True, "1.34.3", ENDPOINT)
    assert_readable(upgrade, "m1  upgrade master m1", "1. Back up", "Cluster kubernetes runs Kubernetes 1.34.3")
    taken = [backup.split(":") for backup in upgrade.result["backups"][:3]]
    assert sorted(host for host, _ in taken) == ["m1", "m2", "m3"]
    for host, path in taken:
        assert path.endswith("-upgrade.backup")
        lab.ssh(host, f"tar -tzf {path} etcd.db")
    assert set(run_job(importing("status")).result["backups"]) == set(upgrade.result["backups"][:3])


def test_a_kubeconfig_leaves_the_job_by_the_manual_s_playbook(lab, run_job):
    lab.do("add", "b1")
    lab.edit("hosts.yml", lambda groups: groups.update(bastion={"hosts": {"b1": groups["nodes"]["hosts"].pop("b1")}}))
    assert run_job(PAGE["Get a kubeconfig out of a job"][0]).result["verdict"] == "succeeded"
    kubeconfig = lab.ssh("b1", "cat oncall.kubeconfig")
    assert yaml.safe_load(kubeconfig)["clusters"][0]["cluster"]["server"] == ENDPOINT
    lab.put("m2", "/root/oncall", kubeconfig)
    assert "oncall" in lab.kubectl("--kubeconfig /root/oncall auth whoami", "m2")


def test_status_hands_over_what_is_wrong(lab, run_job):
    lab.do("stop", "m1")
    status = run_job(importing("status"))
    assert facts(status) == (2, "unhealthy", False, "1.34.3", "https://10.77.0.12:6443")
    assert [problem for problem in status.result["problems"] if problem.startswith("m1 is unreachable")]
    assert "Open port" not in status.output
    assert_readable(status, "Cluster kubernetes is NOT HEALTHY.", "- m1 is unreachable")
