"""The cluster's lock under real Ansible, with recorded hosts."""

import json
import os
import signal
import subprocess
import time

import pytest

from unit import recorded

PLAN = {"hosts": "masters", "gather_facts": False, "vars": {"ansible_pipelining": True}}
PLAN |= {"roles": ["slipway.kubernetes.roster", "slipway.kubernetes.plan"]}
WAIT = {
    "shell": "touch began; until test -e may-end; do sleep 0.1; done",
    "delegate_to": "localhost",
    "run_once": True,
    "vars": {"ansible_connection": "local"},
}


def until(check):
    deadline = time.monotonic() + 120
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Operators:
    def __init__(self, folder):
        self.folder, self._started = folder, []
        recorded.write(folder, recorded.estate(0).applied())

    def start(self, user, playbook="site.yml", *arguments):
        call = recorded.invocation(self.folder, playbook, *arguments)
        call["env"] |= {"USER": user}
        process = subprocess.Popen(**call, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self._started.append(process)
        return process

    def run(self, user, *words, fails=False):
        return self.finish(self.start(user, *words), fails)

    def finish(self, process, fails=False):
        said = " ".join(process.communicate(timeout=200)[0].split())
        assert bool(process.returncode) == fails, said
        return said

    def hold(self, user, *then):
        """A run that has the lock, and waits in a task of the user's."""
        (self.folder / "mine.yml").write_text(json.dumps([PLAN | {"tasks": [WAIT, *then]}]))
        process = self.start(user, self.folder / "mine.yml")
        until(lambda: (self.folder / "began").exists() or process.poll() is not None)
        assert len(self.locks()) == 3
        return process

    def let_end(self):
        (self.folder / "may-end").touch()

    def locks(self):
        return [json.loads(path.read_text()) for path in self.folder.glob("locks/*/held")]

    def stop(self):
        self.let_end()
        for process in self._started:
            process.kill()
            process.wait()
            process.stdout.close()


@pytest.fixture
def operators(tmp_path):
    made = Operators(tmp_path)
    yield made
    made.stop()


def test_a_second_run_is_told_who_has_the_lock_and_a_failed_run_frees_it(operators):
    first = operators.hold("first", {"fail": None})
    holder = operators.locks()[0]["holder"]
    for user in ("second", "first"):
        said = operators.run(user, fails=True)
        assert (
            f"locked by {holder['user']} on {os.uname().nodename}, since {holder['since']}, for the playbook site.yml"
            in said
        )
        assert (said.count("The cluster is locked") <= 2, "Read each host's state" in said) == (True, False)
    assert holder["user"].startswith("first")
    operators.run("second", "site.yml", "--check")
    assert "The cluster is locked" not in operators.run("second", "playbooks/status.yml", fails=True)
    operators.let_end()
    operators.finish(first, fails=True)
    until(lambda: operators.locks() == [])


def test_a_killed_run_holds_up_another_operator_and_not_its_own(operators):
    killed = operators.hold("first")
    killed.send_signal(signal.SIGKILL)
    operators.let_end()
    assert "locked by first" in operators.run("second", fails=True)
    operators.run("first")
    assert operators.locks() == []


def test_a_run_whose_lock_was_broken_changes_nothing_more(operators):
    first = operators.hold("first", {"import_role": {"name": "slipway.kubernetes.ready"}})
    assert "takes the lock from first" in operators.run("second", "site.yml", "-e", "slipway_break_lock=true")
    calls = (operators.folder / "calls").read_text()
    until(lambda: (operators.folder / "calls").read_text()[len(calls) :].count("lock") == 3)
    time.sleep(1)
    operators.let_end()
    assert "it lost the cluster's lock to second" in operators.finish(first, fails=True)
    assert "ready" not in (operators.folder / "calls").read_text()[len(calls) :]


def test_one_playbook_can_import_site_twice(operators):
    (operators.folder / "mine.yml").write_text(
        json.dumps([PLAN, *[{"import_playbook": "slipway.kubernetes.site"}] * 2])
    )
    operators.run("first", operators.folder / "mine.yml")
    assert operators.locks() == []
