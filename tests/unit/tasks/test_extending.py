"""The new operation of docs/develop/extending.md, in a copy of the collection."""

import re
import subprocess

import pytest

from unit import pages, recorded


@pytest.fixture
def playbook(tmp_path):
    return recorded.collection_with(tmp_path, pages.new_operation()) / "playbooks/restart_runtime.yml"


def run(folder, estate, playbook, *arguments):
    recorded.write(folder, estate)
    done = subprocess.run(**recorded.invocation(folder, playbook, *arguments), capture_output=True, text=True)
    hosts = {ip: host for host, ip in estate.ssh_targets.items()}
    rows = [line.split() for line in (folder / "calls").read_text().splitlines()]
    return done, [(hosts[ip], name) for ip, name in rows if name not in ("lock", "observe")]


def test_each_master_takes_the_step_in_turn_behind_the_gate(tmp_path, playbook):
    done, calls = run(tmp_path, recorded.estate(1).applied(), playbook)
    assert done.returncode == 0, done.stdout + done.stderr
    assert calls == [(host, name) for host in ("m1", "m2", "m3") for name in ("gate", "runtime_restart", "gate")]


def test_a_check_tells_the_restarts_and_makes_none(tmp_path, playbook):
    done, calls = run(tmp_path, recorded.estate(1).applied(), playbook, "--check")
    assert (re.findall(r"^changed: \[(\w+)", done.stdout, re.MULTILINE), calls) == (["m1", "m2", "m3"], [])


def test_it_is_refused_while_a_master_is_down(tmp_path, playbook):
    done, calls = run(tmp_path, recorded.estate(1).applied().having("m3", cluster=None), playbook)
    assert ("cannot be taken out of service" in done.stdout, calls) == (True, [])
