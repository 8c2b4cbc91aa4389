"""Reloading HAProxy. Its master takes the signal whether or not a new worker then starts, so that is looked for."""

import glob
import re
from contextlib import suppress

from ..shared import layout
from ..shared.errors import NotYet
from . import disk, process, sockets, systemd

CONFIGS = {layout.BALANCER_UNIT: layout.BALANCER_CONFIG, layout.LOAD_BALANCER_UNIT: layout.LOAD_BALANCER_CONFIG}
# HAProxy gives a port up after about two seconds.
_PATIENCE_SECONDS = 20


def _workers(unit: str) -> set[int]:
    master = systemd.main_pid(unit)
    children = set()
    for path in glob.glob("/proc/[0-9]*/stat"):
        # A process may end at any time. Its parent is the second field after its name.
        with suppress(OSError, IndexError):
            if (disk.read(path) or "").rpartition(")")[2].split()[1] == master:
                children.add(int(path.split("/")[2]))
    return children


def reload(unit: str, timeout: float) -> None:
    ports = set(map(int, re.findall(r"(?m)^\s*bind \S*:(\d+)", disk.read(CONFIGS[unit]) or "")))
    old = _workers(unit)
    process.run("systemctl", "reload", unit, timeout=timeout)

    def check() -> None:
        held = {pid: sockets.ports_of(pid) for pid in _workers(unit)}
        if not any(ports <= own for pid, own in held.items() if pid not in old):
            raise NotYet(f"no new process listens on {' and '.join(map(str, sorted(ports)))}.")
        # It lets go only when its successor is whole.
        if any(own for pid, own in held.items() if pid in old):
            raise NotYet("the old process still takes connections.")

    process.wait_for("HAProxy to take its new configuration", check, min(timeout, _PATIENCE_SECONDS), interval=0.1)
