"""A sample of the fault sweep, which docs/develop/fault-sweep.md describes."""

import os
import re
import subprocess
import sys

import pytest
from sweep.operations import OPERATIONS
from sweep.running import switchboard

from plugins.module_utils.steps import observation
from plugins.plugin_utils import operations
from unit.programs import ROOT

# In each of them, a run that goes on after the lost call destroys something.
LOST_QUORUM = "remove_masters/m1:departure.drain_nodes:1/only-before"
SPLIT_KEY = "rotate_key/m3:gate.wait:1/only-before"
LOST_POD = "remove_protected_worker/m1:departure.drain_nodes:1/only-before"
COMMIT_THAT_GOES_ON = "6ae40df"


def sweep(*arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([".", "tests", "tests/lab"])}
    command = [sys.executable, "-m", "sweep", "--again", *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_every_playbook_that_changes_a_cluster_is_swept():
    reading = {name for name in operations.names() if not operations.named(name).changes_cluster}
    changing = {path.stem for path in ROOT.glob("playbooks/[!_]*.yml")} - reading
    assert {operation.request.playbook for operation in OPERATIONS.values()} >= changing


@pytest.mark.parametrize("is_renewal, step", [(False, "observation.claim_lock"), (True, None)])
def test_taking_the_lock_is_swept_but_not_renewing_it_which_only_a_slow_run_does(is_renewal, step):
    module = observation.claim_lock.__module__.rpartition(".")[2]
    message = {"request": {"is_renewal": is_renewal}}
    assert switchboard._step_of(module, observation.claim_lock.__name__, message) == step


def test_a_sample_of_lost_calls_breaks_nothing_and_the_next_run_converges():
    done = sweep(LOST_QUORUM, SPLIT_KEY, LOST_POD, "remove_masters/blips/after", "--sample=3", "remove_masters")
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"In all .* (\d+) passed", done.stdout)[1]) >= 6


def test_a_rotation_that_must_first_repair_an_api_server_still_asks_etcd_for_the_old_key():
    done = sweep("--list", "resume_rotation")
    assert ":changing.ensure_rewritten:1/" in done.stdout, done.stdout + done.stderr


def test_the_sweep_fails_on_playbooks_that_go_on_after_a_lost_call():
    if subprocess.run(["git", "-C", ROOT, "cat-file", "-e", COMMIT_THAT_GOES_ON], capture_output=True).returncode:
        pytest.skip("this copy lacks the history")
    done = sweep(f"--commit={COMMIT_THAT_GOES_ON}", LOST_QUORUM.replace("drain_nodes", "drain"))
    assert done.returncode == 1
    assert "was wiped while etcd lists it" in done.stdout, done.stdout + done.stderr
    assert "etcd lost its quorum" in done.stdout
