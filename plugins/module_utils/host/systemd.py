"""systemd units, and the restarts that are owed to them."""

from __future__ import annotations

from ..shared import layout
from . import disk
from .process import attempt, last_lines, run

_OWED = f"{layout.RUN_DIR}/owed"
_MANAGER = "systemd"


def show(*units: str) -> dict[str, dict[str, str]]:
    properties = "--property=LoadState,ActiveState,UnitFileState,NeedDaemonReload,NRestarts"
    blocks = attempt("systemctl", "show", properties, "--", *units).stdout.strip().split("\n\n")
    return {unit: dict(line.split("=", 1) for line in block.splitlines()) for unit, block in zip(units, blocks)}


def is_active(unit: str) -> bool:
    return show(unit)[unit].get("ActiveState") == "active"


def main_pid(unit: str) -> str:
    return attempt("systemctl", "show", "--property=MainPID", "--value", unit).stdout.strip()


def command(unit: str) -> tuple[list[str], dict[str, str]]:
    """The words and the environment of the unit's running process."""
    pid = main_pid(unit)
    words, variables = ((disk.read(f"/proc/{pid}/{name}") or "").split("\0")[:-1] for name in ("cmdline", "environ"))
    return words, {name: value for name, _, value in (entry.partition("=") for entry in variables)}


def journal(unit: str, lines: int = 15) -> str:
    result = attempt("journalctl", "--unit", unit, f"--lines={lines}", "--output=cat", "--no-pager")
    return last_lines(result.stdout, lines)


def owed(unit: str) -> str | None:
    return disk.read(f"{_OWED}/{unit}")


def owe(unit: str, step: str) -> None:
    """A step is noted before the unit's files change. It lives in /run, because a reboot pays the debt too."""
    if owed(unit) != "restart":
        disk.write(f"{_OWED}/{unit}", step, 0o600)


def settle(unit: str) -> None:
    disk.remove(f"{_OWED}/{unit}")


def owe_daemon_reload() -> None:
    owe(_MANAGER, "reload")


def daemon_reload_if_owed() -> None:
    if owed(_MANAGER):
        run("systemctl", "daemon-reload")
        settle(_MANAGER)
