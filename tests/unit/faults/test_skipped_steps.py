"""No step that destroys relies on its place in the order: with the step before it skipped, each refuses."""

import re
import shutil

import pytest

from unit.faults.test_sweep import sweep
from unit.programs import ROOT

NOT_M3 = "inventory_hostname != 'm3'"
# For each operation of the sweep: a file, a task in it, when that still runs, and the refusal that must follow.
SKIPPED = {
    "remove_worker": (
        "playbooks/remove_node.yml",
        "Cordon the nodes, and evict their pods",
        "slipway_remove != ['w1']",
        "w1 is left as it is, for it is Ready, and not cordoned",
    ),
    "remove_masters": (
        "playbooks/remove_node.yml",
        "Remove the members, one at a time",
        "false",
        "m2 is left as it is, for etcd still lists it as a member",
    ),
    "rotate_key": (
        "roles/reconfigure/tasks/main.yml",
        "Reconfigure the components",
        f"slipway_rotate is undefined or {NOT_M3}",
        "The stage sign has not begun",
    ),
    "encryption_off": (
        "roles/transition/tasks/encrypt.yml",
        "Restart the API server with it",
        "inventory_hostname != 'm2'",
        "m2: its API server may still write with the encryption key",
    ),
    "upgrade": (
        "roles/reconfigure/tasks/main.yml",
        "Reconfigure with the CA keys in memory",
        "slipway_upgrade_after_node is undefined or inventory_hostname != 'm2'",
        "m2: its API server does not run the new version",
    ),
    "adopt": (
        "playbooks/adopt.yml",
        "Take a backup, and verify it",
        "false",
        "This run begins with a backup",
    ),
    "maintain": (
        "roles/maintain_node/tasks/main.yml",
        "Wait until the other masters are healthy",
        "false",
        "m1 is left as it is, for it has not passed the gate",
    ),
    "restore": (
        "roles/restore/tasks/main.yml",
        "Check the snapshot with etcd, and make the new data",
        NOT_M3,
        "m3 missed the step unpack",
    ),
}


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """What the sweep says of each operation, on a copy of the collection that skips those tasks."""
    checkout = tmp_path_factory.mktemp("checkout")
    for folder in ("collections", "meta", "playbooks", "plugins", "roles"):
        shutil.copytree(ROOT / folder, checkout / folder, symlinks=True)
    for file in ("ansible.cfg", "galaxy.yml"):
        shutil.copy(ROOT / file, checkout)
    for file, task, condition, _ in SKIPPED.values():
        pattern = rf"^( *)- name: {re.escape(task)}\n"
        text, count = re.subn(
            pattern, rf'\g<0>\1  when: "{condition}"\n', (checkout / file).read_text(), count=1, flags=re.M
        )
        assert count, f"{file} has no task {task}"
        (checkout / file).write_text(text)
    done = sweep(f"--checkout={checkout}", *(f"{name}/no-fault" for name in SKIPPED))
    return dict(re.findall(r"^FAILED (\w+)/no-fault\n((?:(?:    .*)?\n)*)", done.stdout, re.M))


@pytest.mark.parametrize("operation", SKIPPED)
def test_it_refuses_and_destroys_nothing(failures, operation):
    said = " ".join(failures[operation].split())
    assert SKIPPED[operation][-1] in said
    # That is how the sweep names a broken invariant.
    assert re.findall(r"^    At .*", failures[operation], re.M) == []
