"""What a playbook hands to the next job, as Ansible's own stats show it."""

import json
import subprocess

import pytest
from slipway_lab import controllers

from plugins.plugin_utils.tasks.job_result import JobResult
from unit import pages, recorded
from unit.estate import wiped

KEYS = json.loads(pages.examples("operate/awx.md", "json")[0]).keys()


def handed_over(folder, playbook, *arguments, status=0, venv=None):
    call = recorded.invocation(folder, f"playbooks/{playbook}.yml", *arguments, venv=venv)
    call["env"] |= {"ANSIBLE_SHOW_CUSTOM_STATS": "true", "ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}
    done = subprocess.run(**call, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    result = json.loads(done.stdout.rpartition("RUN:")[2])["slipway_result"]
    assert (result.keys(), result["playbook"], result["check_mode"]) == (KEYS, playbook, "--check" in arguments)
    return result


@pytest.mark.parametrize("release", ["2.16", "installed", "newest"])
def test_a_check_names_its_changes_and_the_next_job_takes_its_result(tmp_path, release):
    venv = None if release == "installed" else controllers.ensure(release)
    estate = recorded.estate(2).applied().setting(kubelet_config={"maxPods": 50})
    recorded.write(tmp_path, estate)
    check = handed_over(tmp_path, "site", "--check", venv=venv)
    assert "m1, m2, m3, w1, w2: restart kubelet" in check["changes"]
    assert (check["verdict"], check["changed"], check["cluster"]) == ("succeeded", True, "kubernetes")
    assert (check["version"], check["endpoint"]) == (str(estate.artifacts.version), "https://198.18.0.1:6443")
    passed_on = json.dumps({"slipway_result": check})
    assert handed_over(tmp_path, "site", "-e", passed_on, venv=venv) == check | {"check_mode": False}


def test_a_run_with_nothing_to_do_has_no_changes(tmp_path):
    recorded.write(tmp_path, recorded.estate(1).applied())
    result = handed_over(tmp_path, "site")
    assert (result["verdict"], result["changed"], result["changes"]) == ("succeeded", False, [])


@pytest.mark.parametrize(
    ("playbook", "wrong"), [("site", "slipway_swap=of"), ("upgrade", "slipway_swap=of"), ("reset", "a=b")]
)
def test_a_refusal_says_so_whether_or_not_the_hosts_were_read(tmp_path, playbook, wrong):
    recorded.write(tmp_path, recorded.estate(0).applied())
    result = handed_over(tmp_path, playbook, "-e", wrong, status=2)
    assert (result["verdict"], result["changed"]) == ("refused", False)


def test_a_run_that_stops_has_failed(tmp_path):
    recorded.write(tmp_path, recorded.estate(1).applied())
    (tmp_path / "mine.yml").write_text("[{fail: }]")
    hook = f"slipway_maintain_tasks={tmp_path}/mine.yml"
    assert handed_over(tmp_path, "maintain", "-e", hook, status=2)["verdict"] == "failed"


def test_status_hands_over_its_problems_although_it_fails(tmp_path):
    recorded.write(tmp_path, wiped(recorded.estate(1).applied(), "w1"))
    result = handed_over(tmp_path, "status", "-e", "slipway_status_file=status.json", status=2)
    assert (result["verdict"], result["changed"], result["endpoint"]) == ("unhealthy", False, "https://198.18.0.1:6443")
    assert result["problems"] == json.loads((tmp_path / "status.json").read_text())["problems"] != []


def test_a_playbook_that_contacts_no_host_has_a_result(tmp_path):
    estate = recorded.estate(0)
    recorded.write(tmp_path, estate)
    result = handed_over(tmp_path, "render", "-e", "slipway_render_dir=out")
    assert (result["verdict"], result["changed"], result["version"]) == (
        "succeeded",
        True,
        str(estate.artifacts.version),
    )


def test_the_result_stays_small_for_thousands_of_hosts():
    result = JobResult("site", check_mode=False)
    for number in range(5000):
        result.add_changes(["restart kubelet", f"join w{number}"], f"w{number}")
    changes = result.as_data()["changes"]
    assert (len(changes), changes[-1]) == (501, "and 4501 more")
    assert changes[0] == "w0, w1, w2, w3, w4 and 4995 more: restart kubelet"
