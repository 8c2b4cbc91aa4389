"""A steady load beside the lab, which makes the machine a slower one."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_SPINNING = []


@contextmanager
def steady(count):
    _SPINNING.extend(subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count))
    try:
        yield
    finally:
        while _SPINNING:
            process = _SPINNING.pop()
            process.kill()
            process.wait()


def ticks():
    """The processor time that it has taken, in the unit of /proc/stat."""
    rows = (Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split() for process in _SPINNING)
    return sum(int(row[11]) + int(row[12]) for row in rows)
