"""The base of every action: variables in, module calls out."""

import base64
import copy
import json
import re
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.text.converters import to_text
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils.shared import layout
from ...module_utils.shared.calls import Call, Reply, Request
from ...module_utils.shared.errors import HostError
from ..base import problems
from ..base.changes import Change
from ..base.problems import Finding, Invalid, Refusal, noting, object_to
from ..controller import user_files
from ..formats import values
from ..planning.plan import Inputs
from ..settings import reader, table
from ..settings.table import Settings
from . import host_code, journal, lock_keeper, reconnection, run_store, screen
from .reconnection import Outcome, Unreachable
from .run_store import Failure, Position, RunStore, Value

Result = dict[str, Any]
_CALL = "slipway.kubernetes.call"


def current_store() -> RunStore:
    """In the folder that Ansible makes for this run alone, and removes at its end."""
    return RunStore(constants.DEFAULT_LOCAL_TMP)


def inventory_of(task: Any) -> Any:
    """Ansible's own, which it does not offer to plugins."""
    return task.get_variable_manager()._inventory


def plain(value: Any) -> Any:
    """Built-in types alone. Ansible's own carry tags, or are still encrypted."""
    if isinstance(value, Mapping):
        return {plain(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(entry) for entry in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    return "".join(to_text(value, nonstring="simplerepr"))


def from_file(name: str, value: Any) -> Any:
    """A setting's value, or the text of the file that it names."""
    is_path = isinstance(value, str) and value.strip() and "\n" not in value.strip()
    if is_path and name in table.TABLE and table.TABLE[name].kind.in_file:
        text = user_files.read_text(Path(value.strip()).expanduser())
        if not text.strip():
            object_to("is an empty file. Fill it, or remove the setting.")
        return text
    return value


def report(changes: Iterable[Change], diff: bool) -> Result:
    """A task's result for these changes, with what --diff shows of them."""
    listed = list(changes)
    result: Result = {"changed": bool(listed), "actions": [str(change) for change in listed]}
    if diff:
        texts = [
            {"before_header": edit.subject, "after_header": edit.subject, "before": edit.before, "after": edit.after}
            for edit in listed
            # A blank host gets some 2,000 lines.
            if edit.after is not None and (edit.before or Display().verbosity)
        ]
        lines = "".join(f"{change}{f' ({change.reason})' if change.reason else ''}\n" for change in listed)
        result["diff"] = [*texts, {"prepared": lines}]
    return result


class Action(ActionBase):  # type: ignore[misc]
    """Subclasses write `act`, and raise Refusal or HostError to fail with a plain message."""

    def act(self) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        self.variables: dict[str, Any] = task_vars or {}
        self.now = datetime.now(timezone.utc)
        self.store = current_store()
        result: Result = super().run(tmp, self.variables)
        self._from_modules: Result = {}
        # What the controller is doing. It is empty while a module runs, which tells for itself.
        self.activity = "working on the controller"
        reconnection.notice_silence(self._connection)
        is_lost = False
        try:
            if self.is_step_of_run:
                self._enter_step()
            with screen.progress(self.store, self.host, self._activity):
                result |= self.act()
        except (Refusal, OSError) as refusal:
            result |= self.failure(str(refusal))
        except HostError as failure:
            text = self._once(str(failure))
            # Ansible prints all of a failed result, and the repeats would scroll the cause away.
            listed = {"actions": failure.actions} if text == str(failure) or Display().verbosity else {}
            result |= ({"changed": True, **listed} if failure.actions else {}) | self.failure(f"{self.host}: {text}")
        except Unreachable as reason:
            is_lost = True
            result |= self._lost(str(reason))
        finally:
            self.remove_remote_scratch()
        if result.get("failed") and self.is_step_of_run:
            task = str(plain(self._task.name or self._task.action))
            journal.note_failure(self.store, Failure(self.host, task, self._task._uuid, is_lost))
        return self._from_modules | result

    @property
    def is_step_of_run(self) -> bool:
        """If so, it runs only while no step has failed, and its own failure stops the rest."""
        return True

    def _enter_step(self) -> None:
        journal.require_no_failure(self.store, self._task._uuid)
        if self.inventory_host == self.variables["ansible_play_batch"][0]:
            play = str(plain(self.variables["ansible_play_name"]))
            journal.note_position(self.store, Position(play, self.inventory_host))

    def _lost(self, reason: str) -> Result:
        if not self.is_step_of_run:
            return {"unreachable": True, "msg": reason}
        # After a host that is only unreachable, Ansible goes on with the next play.
        return self.failure(f"{self.host}: the connection to it was lost. Run this again when it is back.\n{reason}")

    def failure(self, text: str) -> Result:
        return screen.failure(text)

    @cached_property
    def _code_digest(self) -> str:
        """Kept here too, for a process that outlives the run's folder."""
        return host_code.digest(self.store)

    def _once(self, text: str) -> str:
        """What fails on one host of many often fails on all, with other names and numbers in its log."""
        key = re.sub(r"\d+", "", f"{self._task._uuid} {text.replace(self.host, '')}")
        with self.store.turn("failures"):
            first = self.store.get(run_store.FAILED, key) or self.host
            self.store.put(run_store.FAILED, first, key)
        return text if first == self.host else f"it failed as {first} did."

    def _activity(self) -> str:
        if self.activity:
            return self.activity
        # Through a copy, whose state the call that is under way does not share.
        with suppress(AnsibleError):
            said = copy.copy(self._connection).exec_command(f"cat {layout.PROGRESS}", sudoable=False)[1]
            return to_text(said).strip() or "working"
        return "waiting for an answer"

    @property
    def host(self) -> str:
        """The host that modules run on."""
        return str(plain(self._task.delegate_to or self.inventory_host))

    @property
    def inventory_host(self) -> str:
        return str(plain(self.variables["inventory_hostname"]))

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return dict(plain(self._task.args))

    @property
    def checking(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def diffing(self) -> bool:
        return bool(self._task.diff)

    def warn(self, text: str) -> None:
        Display().warning(text)

    def judge(self, findings: list[Finding]) -> None:
        for text in problems.sentences(findings, fatal=False):
            self.warn(text)
        problems.refuse_if_any(findings)

    def stored(self, key: run_store.Key[Value], host: str = "") -> Value:
        value = self.store.get(key, host)
        if value is None:
            raise Refusal(
                f"There is no plan for {self.host}. Run the roles slipway.kubernetes.roster and slipway.kubernetes.plan"
                " first, as docs/roles.md shows."
            )
        return value

    def inputs(self) -> Inputs:
        """For a planner: the spec, and what the hosts answered."""
        spec = self.stored(run_store.SPEC)
        states = {host: state for host in spec.roster.all_hosts if (state := self.store.get(run_store.STATE, host))}
        # Ansible drops a host that failed in an earlier play of the user's. It is as unknown as one that is down.
        unreachable = {
            host: self.store.get(run_store.UNREACHABLE, host) or "it failed earlier in this playbook"
            for host in spec.roster.all_hosts
            if host not in states and (host in spec.in_play or host in spec.roster.control_plane)
        }
        spec = replace(spec, settings=self.with_secrets(spec.settings))
        return Inputs(spec, states, unreachable, self.store.get(run_store.ARTIFACTS), self.now)

    @cached_property
    def live_inventory(self) -> Any:
        return inventory_of(self._task)

    def variables_of(self, host: str) -> Mapping[str, Any]:
        """A host's untemplated variables as this task would see them. `hostvars` lacks those of the play."""
        if host == self.variables["inventory_hostname"]:
            return self.variables
        manager = self._task.get_variable_manager()
        # Naming the play's hosts spares Ansible from listing them again for each one.
        variables: Mapping[str, Any] = manager.get_vars(
            play=self._task.get_play(),
            host=self.live_inventory.get_host(host),
            task=self._task,
            _hosts=[host],
            _hosts_all=[host],
        )
        return variables

    def resolve(self, variables: Mapping[str, Any], names: Iterable[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """The values of only these variables, so that a broken one elsewhere in the inventory does no harm."""
        templar = self._templar.copy_with_new_env(available_variables=variables)
        resolved: dict[str, Any] = {}
        unreadable: dict[str, str] = {}
        for name in names:
            setting = name.removeprefix(table.PREFIX)
            try:
                values.check_size(variables[name], *reader.limits(setting))
                with noting() as objections:
                    resolved[plain(name)] = from_file(setting, plain(templar.template(variables[name])))
                unreadable |= {plain(name): reader.Objection(f"{name} {text}") for text in objections}
            except Invalid as error:
                unreadable[plain(name)] = f"{name} {error}"
            except AnsibleError as error:
                entry = table.TABLE.get(setting)
                cause = "" if entry and entry.secret else f": {str(error).splitlines()[0].rstrip('.')}"
                unreadable[plain(name)] = (
                    f"{name} cannot be read{cause}. Correct its template, or give the vault's password."
                )
        return resolved, unreadable

    @cached_property
    def settings(self) -> Settings:
        return self.settings_of(self.host)

    def settings_of(self, host: str) -> Settings:
        return reader.read(self.given_settings(host, self.variables_of(host))[0])[0]

    def given_settings(self, host: str, variables: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
        entries = variables.get(reader.HOST_SETTINGS)
        if isinstance(entries, Mapping):
            # Or each host would template the entries of all.
            variables = {**variables, reader.HOST_SETTINGS: {host: entries.get(host)}}
        given, unreadable = self.resolve(variables, filter(reader.is_setting, variables))
        own, complaints = reader.with_own_entry(given, host)
        return own, unreadable | complaints

    def with_secrets(self, stored: Mapping[str, Settings]) -> dict[str, Settings]:
        """Secrets are cluster-wide and never stored, so they come from the first master's variables."""
        first = self.settings_of(next(iter(stored)))
        return {host: table.with_secrets_of(settings, first) for host, settings in stored.items()}

    def secrets(self) -> Result:
        """An earlier task's result. It is passed by name, since callbacks may print a task's arguments."""
        return dict(plain(self.variables[self.arguments["secrets_in"]]))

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
            return self.settings.reconnect_timeout if self.has_answered else 0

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

    def note_unreachable(self, error: Exception) -> Result:
        """Whether this stops the run is for the plan to say."""
        reason = " ".join(str(error).split())
        if re.search(
            r"future feature annotations|requires Python 3\.\d+ or newer|requires a minimum of Python", reason
        ):
            reason = "its Python is too old; install Python 3.9 or later, and name it in ansible_python_interpreter"
        self.store.put(run_store.UNREACHABLE, reason[:400], self.host)
        return {"msg": "Unreachable."}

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
        reply: Result = json.loads(plain(raw["reply"]))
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
