"""An action's way to its host: calls of modules and copies of files, which ride out a lost connection."""

import base64
import copy
import json
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.text.converters import to_text
from ansible.plugins.action import ActionBase

from ...module_utils.shared import layout
from ...module_utils.shared.calls import Call, Reply, Request
from ...module_utils.shared.errors import HostError
from . import host_code, lock_keeper, reconnection, run_store
from .plain import plain
from .reconnection import Outcome
from .run_store import RunStore

_CALL = "slipway.kubernetes.call"


class CallingAction(ActionBase):  # type: ignore[misc]
    variables: dict[str, Any]
    store: RunStore
    # What the controller is doing. It is empty while a module runs, which tells for itself.
    activity: str
    _from_modules: dict[str, Any]

    @property
    def reconnect_timeout(self) -> int:
        raise NotImplementedError

    @property
    def host(self) -> str:
        """The host that modules run on."""
        return str(plain(self._task.delegate_to or self.inventory_host))

    @property
    def inventory_host(self) -> str:
        return str(plain(self.variables["inventory_hostname"]))

    @cached_property
    def _code_digest(self) -> str:
        """Kept here too, for a process that outlives the run's folder."""
        return host_code.digest(self.store)

    def _activity(self) -> str:
        if self.activity:
            return self.activity
        # Through a copy, whose state the call that is under way does not share.
        with suppress(AnsibleError):
            said = copy.copy(self._connection).exec_command(f"cat {layout.PROGRESS}", sudoable=False)[1]
            return to_text(said).strip() or "working"
        return "waiting for an answer"

    @property
    def has_answered(self) -> bool:
        """In this run. A host that is away from the start is the plan's concern, and is not waited for."""
        return self.store.has(run_store.STATE, self.host) or self.store.has(run_store.LOCK_RENEWAL, self.host)

    def _persist(self, work: Callable[[], Outcome]) -> Outcome:
        activity = self.activity

        def attempt() -> Outcome:
            self.activity = activity
            return work()

        def patience() -> int:
            self.activity = "the connection is lost, and is tried again"
            return self.reconnect_timeout if self.has_answered else 0

        return reconnection.persist(self._connection, attempt, patience)

    def call(self, call: Call[Request, Reply], request: Request) -> Reply:
        """Each try has the same id, by which the host tells a call that it has already carried out."""
        call_id = secrets.token_hex(8)

        def attempt() -> Reply:
            lock_keeper.require(self.store)
            return self._call_once(call, request, call_id)

        return self._persist(attempt)

    def call_without_lock(self, call: Call[Request, Reply], request: Request) -> Reply:
        return self._persist(lambda: self._call_once(call, request))

    def call_alone(self, call: Call[Request, Reply], request: Request) -> Reply:
        """It is tried once and leaves no folder behind, and so serves a process that outlives this task."""
        try:
            return reconnection.persist(self._connection, lambda: self._call_once(call, request), patience=lambda: 0)
        finally:
            self.remove_remote_scratch()

    def _call_once(self, call: Call[Request, Reply], request: Request, call_id: str = "") -> Reply:
        context = self._connection._play_context
        # At -vvv the connection prints a module's raw answer, which may hold keys.
        no_log, context.no_log = context.no_log, True
        self.called_at, activity, self.activity = time.time(), self.activity, ""
        try:
            text = json.dumps({"step": call.step, "request": request, "id": call_id})
            message = base64.b64encode(text.encode()).decode()
            arguments = {"module": call.module, "message": message, "digest": self._code_digest}
            raw = self._execute_module(_CALL, arguments | {"code": ""}, task_vars=self.variables)
            if raw.get("lacks_code"):
                raw = self._execute_module(_CALL, arguments | {"code": host_code.packed()}, task_vars=self.variables)
        finally:
            context.no_log, self.activity = no_log, activity
        # The discovered interpreter comes back as a fact.
        self._from_modules |= {key: raw[key] for key in ("ansible_facts",) if raw.get(key)}
        if "reply" not in raw:
            raise HostError(" ".join(str(raw[key]).strip() for key in ("msg", "module_stderr") if raw.get(key)))
        reply: dict[str, Any] = json.loads(plain(raw["reply"]))
        if "failure" in reply:
            raise HostError(reply["failure"], reply.get("actions", ()))
        return cast("Reply", reply["answer"])

    def send(self, path: str, name: str) -> str:
        """Copy a large file to the host's temporary folder, which is removed when the task ends."""
        remote = self.remote_scratch(name)
        self._persist(lambda: self._transfer_file(path, remote))
        return remote

    def remote_scratch(self, name: str) -> str:
        shell = self._connection._shell
        return str(shell.join_path(shell.tmpdir or self._persist(self._make_tmp_path), name))

    def remove_remote_scratch(self) -> None:
        shell = self._connection._shell
        if shell.tmpdir:
            with suppress(AnsibleConnectionFailure):
                self._remove_tmp_path(shell.tmpdir)
            # Or Ansible would try too, and call the host unreachable.
            shell.tmpdir = None

    def receive(self, remote: str, path: Path) -> None:
        """Copy a large file that the login user can read."""
        self._persist(lambda: self._connection.fetch_file(remote, str(path)))
