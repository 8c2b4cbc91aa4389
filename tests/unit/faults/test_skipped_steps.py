"""No step that destroys goes ahead blindly: where the step before it did nothing, the run refuses."""

import re
import shutil

import pytest

from unit.faults.test_sweep import sweep
from unit.programs import ROOT

# For each operation of the sweep: a step, the host on which it does nothing, and the refusal that must follow.
IDLE = {
    "remove_worker": ("Cordon the nodes, and evict", "m1", "w1 is left as it is, for it is Ready, and not cordoned"),
    "remove_masters": ("Remove the members", "m1", "m2 is left as it is, for etcd still lists it as a member"),
    "rotate_key": ("Reconfigure the components", "m3", "The stage sign has not begun"),
    "encryption_off": (
        "Restart the API server with",
        "m2",
        "m2: its API server may still write with the",
    ),
    "upgrade": ("Reconfigure the components", "m2", "m2: its API server does not run the new version"),
}
# The same for a step that Ansible leaves out, which the journal notices.
SKIPPED = {
    "adopt": ("Take a backup", 'missed the step "Take a backup'),
    "maintain": ("Wait until the other masters", 'm1 missed the step "Wait until the other masters'),
    "restore": ("Check the snapshot with etcd", 'missed the step "Check the snapshot with etcd'),
}
REFUSALS = {operation: row[-1] for operation, row in (IDLE | SKIPPED).items()}


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def checkout_with_fault(folder, operation):
    for name in ("collections", "meta", "playbooks", "plugins", "roles"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for file in ("ansible.cfg", "galaxy.yml"):
        shutil.copy(ROOT / file, folder)
    if operation in IDLE:
        title, host, _ = IDLE[operation]
        taking = "        run = present(step.run)\n"
        idling = f"        if step.title.startswith({title!r}) and self.host == {host!r}:\n            return {{}}\n"
        replace_in(folder / "plugins/plugin_utils/tasks/task.py", taking, taking + idling)
    else:
        task = "  slipway.kubernetes.step:\n"
        condition = f"  when: not turn_step.title.startswith({SKIPPED[operation][0]!r})\n"
        for file in ("each.yml", "once.yml"):
            replace_in(folder / "playbooks/tasks" / file, task, task + condition)
        replace_in(folder / "playbooks/tasks/shown.yml", "turn_result.summary |", "turn_result.summary | default([]) |")
    return folder


@pytest.mark.parametrize("operation", REFUSALS)
def test_it_refuses_and_destroys_nothing(tmp_path, operation):
    said = sweep(f"--checkout={checkout_with_fault(tmp_path, operation)}", f"{operation}/no-fault").stdout
    assert f"FAILED {operation}/no-fault" in said, said
    assert REFUSALS[operation] in " ".join(said.replace("\\", "").split()), said
    # That is how the sweep names a broken invariant.
    assert re.findall(r"^    At .*", said, re.MULTILINE) == []
