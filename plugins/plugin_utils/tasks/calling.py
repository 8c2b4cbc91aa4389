"""An action's way to its host: calls of functions there and copies of files, which ride out a lost connection."""

import base64
import copy
import hashlib
import io
import json
import re
import secrets
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.text.converters import to_text
from ansible.plugins.action import ActionBase

from ...module_utils.host.ledger import Host
from ...module_utils.host.process import wait_for
from ...module_utils.shared import calls, layout, masking
from ...module_utils.shared.errors import HostError, NotYet
from ..base.files import fingerprint
from ..model.observed import Silence
from ..settings.table import Settings
from . import lock_keeper, run_store
from .plain import plain
from .variables import Variables

Outcome = TypeVar("Outcome")
# A host that answers, and drops each call all the same, must not hold the run for ever.
_MOST_TRIES = 5
_PLUGINS = Path(__file__).parents[2]
_DIGEST = run_store.Key[str]("host code")
Request = TypeVar("Request")
Reply = TypeVar("Reply")
_CALL = "slipway.kubernetes.call"


class Unreachable(Exception):
    pass


# All the ways in which a host can fail to answer its first call.
UNANSWERED = (Unreachable, HostError, AnsibleError)
_TOO_OLD = r"future feature annotations|requires Python 3\.\d+ or newer|requires a minimum of Python"


def silence_of(error: Exception) -> Silence:
    reason = _one_line(error)
    if re.search(_TOO_OLD, reason):
        reason = "its Python is too old; install Python 3.9 or later, and name it in ansible_python_interpreter"
    return Silence(reason[:400], is_connected=not isinstance(error, Unreachable))


def notice_silence(connection: Any) -> None:
    """Left to itself, ssh waits a quarter of an hour for a host that has lost its power.

    ssh takes the first value that it is given, so the user's own arguments win.
    """
    if connection.transport == "ssh":
        own = connection.get_option("ssh_extra_args") or ""
        connection.set_option("ssh_extra_args", f"{own} -o ServerAliveInterval=15")


def persisting(connection: Any, work: Callable[[], Outcome], patience: Callable[[], int]) -> Outcome:
    """Do `work`, and again whenever the connection is lost and comes back within `patience` seconds."""
    for _ in range(_MOST_TRIES):
        try:
            return work()
        except AnsibleConnectionFailure as error:
            reason = _one_line(error)
        if not patience():
            break
        _wait_for_connection(connection, patience())
    raise Unreachable(reason)


def _wait_for_connection(connection: Any, timeout: int) -> None:
    def answers() -> None:
        connection.close()
        try:
            connection.exec_command("true", sudoable=False)
        except AnsibleConnectionFailure as error:
            raise NotYet(_one_line(error)) from None

    try:
        wait_for("it to come back", answers, timeout, interval=2)
    except HostError as error:
        raise Unreachable(str(error)) from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def _digest_of_code(store: run_store.RunStore) -> str:
    """By this a host finds its copy."""
    if not (known := store.get(_DIGEST)):
        known = fingerprint([(name, hashlib.sha256(content).hexdigest()) for name, content in _files()])
        store.put(_DIGEST, known)
    return known


def _files() -> Iterator[tuple[str, bytes]]:
    for path in sorted((_PLUGINS / "module_utils").rglob("*.py")):
        yield f"slipway/{path.relative_to(_PLUGINS)}", path.read_bytes()


def _packed_code() -> str:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
        for name, content in _files():
            files.writestr(name, content)
    return base64.b64encode(archive.getvalue()).decode()


def _message(function: Callable[..., Any], request: object, *, changes_host: bool = False) -> calls.Message:
    return {
        "module": function.__module__.rpartition("module_utils.")[2],
        "function": function.__name__,
        "request": request,
        "changes_host": changes_host,
        "id": secrets.token_hex(8),
        "seed": "",
    }


class CallingAction(ActionBase):  # type: ignore[misc]
    variables: Variables
    store: run_store.RunStore
    # What the controller is doing. It is empty while a module runs, which tells for itself.
    activity: str
    _from_modules: dict[str, Any]

    @cached_property
    def settings(self) -> Settings:
        return self.variables.settings(self.host)

    @property
    def host(self) -> str:
        """The host that modules run on."""
        return str(plain(self._task.delegate_to or self.inventory_host))

    @property
    def inventory_host(self) -> str:
        return str(plain(self.variables.own["inventory_hostname"]))

    @cached_property
    def _code_digest(self) -> str:
        """Kept here too, for a process that outlives the run's folder."""
        return _digest_of_code(self.store)

    @cached_property
    def _may_pipeline(self) -> bool:
        """Asking for the variable first spares reading every setting of each of a thousand hosts."""
        return "slipway_pipelining" not in self.variables.of(self.host) or self.settings.pipelining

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
        return self.store.has(run_store.STATE, self.host) or self.store.has(lock_keeper.RENEWAL, self.host)

    def _persist(self, work: Callable[[], Outcome]) -> Outcome:
        activity = self.activity

        def attempt() -> Outcome:
            self.activity = activity
            return work()

        def patience() -> int:
            self.activity = "the connection is lost, and is tried again"
            return self.settings.reconnect_timeout if self.has_answered else 0

        return persisting(self._connection, attempt, patience)

    def call(self, function: Callable[[Request], Reply], request: Request) -> Reply:
        """Run a function of `module_utils` on the host. It only reads, or does no more the second time."""
        return cast("Reply", self._call(function, request, changes_host=False))

    @overload
    def change(self, function: Callable[[Host, Request], None], request: Request) -> calls.Done: ...

    @overload
    def change(self, function: Callable[[Host, Request], Reply], request: Request) -> Reply: ...

    def change(self, function: Callable[[Host, Request], Any], request: Request) -> Any:
        """Run a function that holds the host's lock, and notes its actions. It runs once, however often it is sent."""
        return self._call(function, request, changes_host=True)

    def _call(self, function: Callable[..., Any], request: object, *, changes_host: bool) -> Any:
        message = _message(function, request, changes_host=changes_host)

        def attempt() -> Any:
            lock_keeper.require(self.store)
            return self._send(message)

        return self._persist(attempt)

    def call_without_lock(self, function: Callable[[Request], Reply], request: Request) -> Reply:
        return cast("Reply", self._persist(partial(self._send, _message(function, request))))

    def call_alone(self, function: Callable[[Request], Reply], request: Request) -> Reply:
        """Tried once, in a folder of its own that it removes. It so serves a process that outlives this task."""
        shell = self._connection._shell
        folder_of_task = shell.tmpdir
        shell.tmpdir = None
        try:
            attempt = partial(self._send, _message(function, request))
            return cast("Reply", persisting(self._connection, attempt, patience=lambda: 0))
        finally:
            self.remove_remote_scratch()
            shell.tmpdir = folder_of_task

    def _send(self, message: calls.Message) -> Any:
        seed = secrets.token_hex(16)
        encoded = base64.b64encode(json.dumps({**message, "seed": seed}).encode()).decode()
        arguments = {"message": encoded, "digest": self._code_digest, "code": ""}
        if not self._may_pipeline and self._connection.has_option("pipelining"):
            self._connection.set_option("pipelining", False)
        activity = self.activity
        self.activity = ""
        self.called_at = time.time()
        try:
            raw = self._execute_module(_CALL, arguments, task_vars=self.variables.own)
            if raw.get("lacks_code"):
                arguments["code"] = _packed_code()
                raw = self._execute_module(_CALL, arguments, task_vars=self.variables.own)
        finally:
            self.activity = activity
        # The discovered interpreter comes back as a fact.
        self._from_modules |= {key: raw[key] for key in ("ansible_facts",) if raw.get(key)}
        if "reply" not in raw:
            raise HostError(" ".join(str(raw[key]).strip() for key in ("msg", "module_stderr") if raw.get(key)))
        reply = json.loads(masking.unmask(plain(raw["reply"]), seed))
        if "failure" in reply:
            raise HostError(reply["failure"], reply.get("actions", ()))
        return reply["answer"]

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
