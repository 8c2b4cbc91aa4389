"""The difference between what a host should have and what it has. `--check` prints it, and the real run follows it."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils.shared import convergence
from ...module_utils.shared.state import HostState
from .files import File, Service


@dataclass(frozen=True)
class Change:
    verb: str
    subject: str
    # A file's text, unless it is secret or not known before the run.
    before: str | None = None
    after: str | None = None
    reason: str = ""

    def __str__(self) -> str:
        """The words in which the host's module reports the same action."""
        return f"{self.verb} {self.subject}"


def stale(files: Iterable[File], state: HostState) -> list[File]:
    def differs(file: File) -> bool:
        current = state.files.get(file.path)
        return not current or (current["sha256"], current["mode"]) != (convergence.digest(file.content), file.mode)

    return list(filter(differs, files))


def writes(files: Iterable[File], state: HostState) -> list[Change]:
    def write(file: File) -> Change:
        before = state.files[file.path]["content"] if file.path in state.files else ""
        return Change("write", file.path) if file.secret else Change("write", file.path, before or "", file.content)

    return list(map(write, stale(files, state)))


def of_service(service: Service, state: HostState, *, new_binary: bool = False) -> list[Change]:
    unit = state.unit(service.unit)
    needs = [unit.owed, "restart" if new_binary else None]
    for file in stale(service.files, state):
        is_deleted = file.path in state.owned and file.path not in state.files
        needs.append(convergence.need_of(file.needs, is_deleted=is_deleted))
    step = convergence.next_step(unit.active, needs) if service.running else None
    return [
        *writes(service.files, state),
        *(Change("remove", path) for path in service.obsolete),
        *([] if unit.enabled or service.retired else [Change("enable", service.unit)]),
        *([Change(step, service.unit)] if step else []),
    ]
