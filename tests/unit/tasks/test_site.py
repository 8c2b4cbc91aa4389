"""site.yml under real Ansible, with inventories and hosts that are not as they should be."""

import json
import subprocess

import pytest

from unit import recorded
from unit.programs import ROOT, ansible

MISSPELT = (
    "[master]\nm1.invalid\n[nodes]\nw1.invalid\n[all:vars]\nslipway_version=1.34.3\nslipway_pod_cdir=10.0.0.0/16\n"
)


@pytest.mark.parametrize(
    ("inventory", "hints"),
    [("", []), (MISSPELT, ["Did you mean master?", "slipway_pod_cdir is not a setting"])],
    ids=["empty", "no masters"],
)
def test_it_fails_with_a_clear_message_before_any_host_is_asked(tmp_path, inventory, hints):
    (tmp_path / "hosts.ini").write_text(inventory)
    done = ansible("ansible-playbook", ROOT / "site.yml", "-i", "hosts.ini", folder=tmp_path)
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 2
    expected = ["Nothing was changed.", "There are no masters: the inventory's group masters is missing or empty."]
    assert [words for words in (*expected, *hints) if words not in said] == []
    assert said.count("PLAY [") == 1
    assert "Traceback" not in said


def test_a_floating_address_that_another_machine_answers_is_refused(tmp_path):
    estate = recorded.estate(0).setting(api_balancer="external", api_endpoint="198.18.0.250:8443")
    recorded.write(tmp_path, estate)
    groups = json.loads((tmp_path / "hosts.json").read_text())
    (tmp_path / "hosts.json").write_text(json.dumps(groups | {"load_balancers": {"hosts": {"m1": {}, "m2": {}}}}))
    (tmp_path / "neighbour").write_text("02:00:00:00:00:50")
    done = subprocess.run(**recorded.invocation(tmp_path, "site.yml"), capture_output=True, text=True)
    words = "m1, m2: it cannot float the address 198.18.0.250, for the machine with the MAC address 02:00:00:00:00:50"
    assert (done.returncode, words in " ".join(done.stdout.split())) == (2, True), done.stdout


def test_a_python_that_is_too_old_is_named(tmp_path):
    python = tmp_path / "python3.6"
    python.write_text("#!/bin/sh\necho 'SyntaxError: future feature annotations is not defined' >&2\nexit 1\n")
    python.chmod(0o755)
    recorded.write(tmp_path, recorded.estate(0), states=False)
    local = ("-e", f"ansible_connection=local ansible_python_interpreter={python}")
    done = subprocess.run(**recorded.invocation(tmp_path, "site.yml", *local), capture_output=True, text=True)
    assert "install Python 3.9 or later, and name it in ansible_python_interpreter" in " ".join(done.stdout.split())


@pytest.mark.parametrize("blank", ["", None])
def test_a_blank_strategy_or_pipelining_is_the_default(tmp_path, blank):
    recorded.write(tmp_path, recorded.estate(0).applied())
    given = json.dumps({"slipway_strategy": blank, "slipway_pipelining": blank})
    done = subprocess.run(**recorded.invocation(tmp_path, "site.yml", "--check", "-e", given), capture_output=True)
    # Recorded hosts answer only modules that are pipelined.
    assert b"3 of 3 hosts need no change" in done.stdout


def test_a_host_without_pipelining_gets_its_modules_as_files(tmp_path):
    recorded.write(tmp_path, recorded.estate(1).applied())
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/w1.yml").write_text("slipway_pipelining: 'No'")
    subprocess.run(**recorded.invocation(tmp_path, "site.yml", "--check"), capture_output=True)
    assert (tmp_path / "calls").read_text().count("observe") == 3
    assert (tmp_path / "sent").exists()
