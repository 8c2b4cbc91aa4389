"""Reading Slipway's settings from the variables that a task sees."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ..base.problems import Invalid
from ..controller import user_files
from ..formats import values
from ..settings import reader, table
from . import private_api
from .plain import plain


def from_file(name: str, value: Any) -> Any:
    """A setting's value, or the text of the file that it names."""
    is_path = isinstance(value, str) and value.strip() and "\n" not in value.strip()
    if is_path and name in table.TABLE and table.TABLE[name].kind.in_file:
        text = user_files.read_text(Path(value.strip()).expanduser())
        if not text.strip():
            raise Invalid("is an empty file. Fill it, or remove the setting.")
        return text
    return value


def _first_failure(templar: Any, value: Any) -> tuple[str, AnsibleError] | None:
    """The keys that lead to the first value which cannot be templated. A list's entry goes by its name."""
    if isinstance(value, Mapping):
        entries = list(value.items())
    elif isinstance(value, list):
        entries = [(_name_of(entry) or f"entry {number}", entry) for number, entry in enumerate(value, 1)]
    else:
        try:
            plain(templar.template(value))
        except AnsibleError as error:
            return "", error
        return None
    for key, entry in entries:
        if failure := _first_failure(templar, entry):
            return " > ".join(filter(None, (str(key), failure[0]))), failure[1]
    return None


def _name_of(entry: Any) -> str:
    name = entry.get("name") if isinstance(entry, Mapping) else None
    return name if isinstance(name, str) else ""


def _advice(error: AnsibleError, is_secret: bool) -> str:
    """Ansible's own words may quote the value."""
    said = str(error).splitlines()[0].rstrip(".")
    if re.search(r"(?i)vault|decrypt", re.sub(r"'[^']*'", "", said)):
        return ": no vault password of this run opens it. Give that password."
    undefined = re.search(r"'\w+' is undefined", said)
    cause = (undefined[0] if undefined else "it is no template that Ansible can fill in") if is_secret else said
    return f": {cause}. Correct its template. If its braces are meant for another program, mark the value !unsafe."


class Variables:
    def __init__(self, ansible_task: Any, templar: Any, own: Mapping[str, Any]) -> None:
        self.own = own
        self.ansible_task = ansible_task
        self._templar = templar
        # Ansible takes a millisecond for each host.
        self._of_hosts = {plain(own["inventory_hostname"]): own}

    def of(self, host: str) -> Mapping[str, Any]:
        """A host's variables, untemplated."""
        if host not in self._of_hosts:
            self._of_hosts[host] = private_api.play_variables(self.ansible_task, host)
        return self._of_hosts[host]

    def resolve(self, variables: Mapping[str, Any], names: Iterable[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """The values of those of these variables that are there, and a sentence for each that cannot be read.

        No other is templated, so that a broken one elsewhere in the inventory does no harm.
        """
        templar = self._templar.copy_with_new_env(available_variables=variables)
        resolved: dict[str, Any] = {}
        unreadable: dict[str, str] = {}
        for name in (name for name in names if name in variables):
            setting = name.removeprefix(table.PREFIX)
            try:
                values.check_size(variables[name], *reader.limits(setting))
                resolved[plain(name)] = from_file(setting, plain(templar.template(variables[name])))
            except Invalid as error:
                unreadable[plain(name)] = f"{name} {error}"
            except AnsibleError as error:
                is_secret = setting in table.TABLE and table.TABLE[setting].secret
                place, cause = _first_failure(templar, variables[name]) or ("", error)
                unreadable[plain(name)] = f"{name} cannot be read{place and f' at {place}'}{_advice(cause, is_secret)}"
        return resolved, unreadable

    def values(self, host: str, names: Iterable[str]) -> dict[str, Any]:
        return self.resolve(self.of(host), names)[0]

    def given_settings(self, host: str) -> tuple[dict[str, Any], dict[str, str]]:
        variables = self.of(host)
        entries = variables.get(reader.HOST_SETTINGS)
        if isinstance(entries, Mapping):
            # Or each host would template the entries of all.
            variables = {**variables, reader.HOST_SETTINGS: {host: entries.get(host)}}
        given, unreadable = self.resolve(variables, filter(reader.is_setting, variables))
        own, complaints = reader.with_own_entry(given, host)
        return own, unreadable | complaints

    def settings(self, host: str) -> table.Settings:
        return reader.read(self.given_settings(host)[0])[0]
