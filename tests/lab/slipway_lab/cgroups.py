"""Emptying and removing a host's cgroups, on v1 and v2."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from .system import LabError


def destroy(name: str) -> None:
    """Kill the processes in the cgroups of exactly this name, which only the lab makes, and remove those."""
    tops, deadline = _find(name), time.monotonic() + 60
    while tops := [top for top in tops if top.exists()]:
        if time.monotonic() > deadline:
            raise LabError(f"the processes in {tops[0]} do not end.")
        groups = [Path(folder) for top in tops for folder, _, _ in os.walk(top, topdown=False)]
        for group in groups:
            with suppress(OSError):  # it may vanish, or be busy until the next round
                _kill_members(group)
                group.rmdir()
        time.sleep(0.02)


def _find(name: str) -> list[Path]:
    """Searched for, because the host may have been started from another cgroup than this process's."""
    found = []
    for folder, children, _ in os.walk("/sys/fs/cgroup"):
        if name in children:
            found.append(Path(folder, name))
        children[:] = [child for child in children if not child.startswith("slipway-")]
    return found


def _kill_members(group: Path) -> None:
    for pid in map(int, (group / "cgroup.procs").read_text().split()):
        if pid > 0:  # 0 stands for a process outside this PID namespace
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    if (freezer := group / "freezer.state").exists():  # on v1 a frozen process cannot die
        freezer.write_text("THAWED")
