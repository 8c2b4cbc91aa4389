"""The base of every action: variables in, a result out."""

import gc
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import cached_property, partial
from typing import Any, cast

from ansible.utils.display import Display

from ...module_utils.host import disk
from ...module_utils.shared.errors import HostError
from ..base import libraries, problems
from ..base.changes import Change
from ..controller import user_files
from ..settings.table import RESULT_VARIABLE
from . import calling, journal, private_api, results, run_store, variables
from .job_result import JOB_RESULT, JobResult
from .plain import plain

_SILENCE = 10
# By the words of a failure: the first host that had it.
_FAILED = run_store.Key[str]("failed")


@contextmanager
def _progress_shown(store: run_store.RunStore, host: str, activity: Callable[[], str]) -> Iterator[None]:
    """One line at a time for all hosts of a task. It goes to stderr, since a program may be reading stdout."""
    began = time.time()
    has_ended = threading.Event()

    def tell() -> None:
        stamp = store.scratch("progress")
        pause = _SILENCE + 0.0
        while not has_ended.wait(pause):
            with store.exclusive("progress"):
                pause = _SILENCE - (time.time() - os.path.getmtime(stamp) if stamp.exists() else _SILENCE)
                if pause > 0:
                    continue
                stamp.touch()
            text = activity()
            pause = _SILENCE
            if not has_ended.is_set():
                Display().display(f"{host}: {text} ({time.time() - began:.0f} s)", stderr=True)

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


class Action(calling.CallingAction):
    """Subclasses write `act`, and raise Refusal or HostError to fail with a plain message."""

    def act(self) -> results.Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> results.Result:
        # Each task is a fork, in which the garbage collector would touch, and so copy, all of Ansible's memory.
        gc.freeze()
        self.variables = variables.Variables(self._task, self._templar, task_vars or {})
        user_files.VAULT.set(partial(private_api.decrypt, self._task))
        self.now = datetime.now(timezone.utc)
        self.store = run_store.current()
        result: results.Result = super().run(tmp, task_vars)
        self._from_modules = {}
        self._stats: results.Result = {}
        self.activity = "working on the controller"
        calling.notice_silence(self._connection)
        task_id = private_api.identity(self._task)
        is_lost = False
        try:
            libraries.require_cryptography()
            if self.is_step_of_run:
                journal.require_no_failure(self.store, task_id)
            with _progress_shown(self.store, self.host, self._activity):
                result |= self.act()
            result |= self._stats
        except (problems.Refusal, OSError) as refusal:
            result |= self.failure(str(refusal))
        except HostError as error:
            result |= self._failure_on_host(error)
        except calling.Unreachable as reason:
            is_lost = True
            result |= self._lost(str(reason))
        finally:
            self.remove_remote_scratch()
        if result.get("failed") and self.is_step_of_run:
            journal.note_failure(self.store, journal.Failure(self.host, self.title, task_id, is_lost))
        return self._from_modules | result

    @property
    def is_step_of_run(self) -> bool:
        """If so, it runs only while no step has failed, and its own failure stops the rest."""
        return True

    def _lost(self, reason: str) -> results.Result:
        if not self.is_step_of_run:
            return {"unreachable": True, "msg": reason}
        # After a host that is only unreachable, Ansible goes on with the next play.
        return self.failure(f"{self.host}: the connection to it was lost. Run this again when it is back.\n{reason}")

    def failure(self, text: str) -> results.Result:
        return results.failure(text)

    def _failure_on_host(self, error: HostError) -> results.Result:
        """What fails on one host of many often fails on all, and the repeats would scroll the cause away."""
        words = re.sub(r"\d+", "", f"{self.title} {str(error).replace(self.host, '')}")
        with self.store.exclusive("failures"):
            first = self.store.get(_FAILED, words) or self.host
            self.store.put(_FAILED, first, words)
        is_first = first == self.host
        result = self.failure(f"{self.host}: {error if is_first else f'it failed as {first} did.'}")
        if error.actions:
            result["changed"] = True
        if error.actions and (is_first or Display().verbosity):
            result["actions"] = error.actions
        return result

    @property
    def title(self) -> str:
        return str(plain(self._task.name or self._task.action))

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return dict(plain(self._task.args))

    @property
    def checking(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def diffing(self) -> bool:
        return bool(self._task.diff)

    @property
    def forks(self) -> int:
        return int(self.variables.own["ansible_forks"])

    @property
    def login(self) -> str | None:
        return cast("str | None", plain(self._play_context.remote_user))

    def report(self, changes: Iterable[Change]) -> results.Result:
        return results.of_changes(changes, self.diffing)

    @contextmanager
    def job_result(self) -> Iterator[JobResult]:
        """Change the result for the next job. It is handed over if this task succeeds."""
        result = self.store.get(JOB_RESULT) or JobResult(str(self.store.get(run_store.PLAYBOOK)), self.checking)
        yield result
        self.store.put(JOB_RESULT, result)
        self._stats = private_api.as_stats(RESULT_VARIABLE, plain(result.as_data()))

    def write_report(self, path: str | None, report: object) -> None:
        self.write_text(path, json.dumps(report, indent=1) + "\n")

    def write_text(self, path: str | None, text: str) -> None:
        if path and not self.checking:
            disk.write(os.path.realpath(os.path.expanduser(path)), text, 0o644)

    def warn(self, text: str) -> None:
        Display().warning(text)

    def judge(self, findings: Iterable[problems.Finding]) -> None:
        """Print the warnings among them, and refuse if any is fatal."""
        findings = list(findings)
        for text in problems.sentences(findings, fatal=False):
            self.warn(text)
        problems.refuse_if_any(findings)
