"""The base of every action: variables in, a result out."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ...module_utils.shared.errors import HostError
from ..base import problems
from ..base.changes import Change
from ..base.problems import Finding, Invalid, Refusal, noting, object_to
from ..controller import user_files
from ..formats import values
from ..planning.plan import Inputs
from ..settings import reader, table
from ..settings.table import Settings
from . import journal, reconnection, run_store, screen
from .calling import CallingAction
from .plain import plain
from .reconnection import Unreachable
from .run_store import Failure, Position, RunStore, Value

Result = dict[str, Any]


def current_store() -> RunStore:
    """In the folder that Ansible makes for this run alone, and removes at its end."""
    return RunStore(constants.DEFAULT_LOCAL_TMP)


def inventory_of(task: Any) -> Any:
    """Ansible's own, which it does not offer to plugins."""
    return task.get_variable_manager()._inventory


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


class Action(CallingAction):
    """Subclasses write `act`, and raise Refusal or HostError to fail with a plain message."""

    def act(self) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        self.variables = task_vars or {}
        self.now = datetime.now(timezone.utc)
        self.store = current_store()
        result: Result = super().run(tmp, self.variables)
        self._from_modules = {}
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

    def _once(self, text: str) -> str:
        """What fails on one host of many often fails on all, with other names and numbers in its log."""
        key = re.sub(r"\d+", "", f"{self._task._uuid} {text.replace(self.host, '')}")
        with self.store.turn("failures"):
            first = self.store.get(run_store.FAILED, key) or self.host
            self.store.put(run_store.FAILED, first, key)
        return text if first == self.host else f"it failed as {first} did."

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
    def reconnect_timeout(self) -> int:
        return self.settings.reconnect_timeout

    def note_unreachable(self, error: Exception) -> Result:
        """Whether this stops the run is for the plan to say."""
        reason = " ".join(str(error).split())
        if re.search(
            r"future feature annotations|requires Python 3\.\d+ or newer|requires a minimum of Python", reason
        ):
            reason = "its Python is too old; install Python 3.9 or later, and name it in ansible_python_interpreter"
        self.store.put(run_store.UNREACHABLE, reason[:400], self.host)
        return {"msg": "Unreachable."}
