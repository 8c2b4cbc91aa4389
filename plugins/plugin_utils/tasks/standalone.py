"""The base of the public modules, which take settings as options, or in a role follow the plan."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ...module_utils.shared import calls
from ...module_utils.steps import files as host_files
from ..base.changes import Change
from ..base.files import File
from ..base.problems import Finding, Invalid, did_you_mean, refuse_if_any
from ..settings import reader
from ..settings.options import Options
from ..settings.table import Settings
from . import run_store, variables
from .results import Result
from .task import Task


class StandaloneAction(Task):
    options: ClassVar[Options]

    @property
    def is_step_of_run(self) -> bool:
        """Given options, it is a task of the user's like any other."""
        has_options = bool(set(self.arguments) - {"role"})
        return not has_options and self.store.has(run_store.CLUSTER)

    def read_options(self) -> tuple[Settings, dict[str, Any]]:
        """The options that are settings, and the module's own."""
        own = self.options.own
        known = [*self.options.settings, *self.options.own]
        given = {name: value for name, value in self.arguments.items() if value not in (None, "")}
        chosen = {}
        for name in (name for name in self.options.settings if name in given):
            try:
                chosen[name] = variables.from_file(name, given[name])
            except Invalid as error:
                self.refuse([f"{name} {error}"])
        settings, complaints = reader.read(chosen, prefix="")
        complaints |= {
            name: f"{name} is not an option.{did_you_mean(name, known)}" for name in self.arguments if name not in known
        }
        complaints |= {name: f"{name} is required." for name in self.options.required if name not in given}
        values = {}
        for name, entry in own.items():
            try:
                value = given.get(name, entry.default)
                values[name] = None if value is None else entry.kind.parse(value)
            except Invalid as error:
                complaints[name] = f"{name} {error}"
        self.refuse(complaints.values())
        return settings, values

    def failure(self, text: str) -> Result:
        """Users' tasks may read `msg`."""
        return {"failed": True, "msg": text}

    def refuse(self, complaints: Iterable[str]) -> None:
        refuse_if_any(Finding(self.host, text) for text in complaints)

    def write(self, files: Iterable[File], reasons: Mapping[str, str] | None = None) -> Result:
        wanted = {file.path: file for file in files}
        if not wanted:
            return self.report([])
        specs = [file.spec for file in wanted.values()]
        written = self.call(host_files.write, calls.Write(files=specs, check=self.checking))
        changes = []
        for path, before in written.items():
            after = None if wanted[path].secret else wanted[path].content
            changes.append(Change("write", path, before, after, (reasons or {}).get(path, "")))
        return self.report(changes)
