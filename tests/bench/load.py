"""A steady load beside the lab, which makes the machine a slower one."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

_SPINNING = []


@contextmanager
def steady(count):
    command = [sys.executable, "-c", f"import os\nwhile os.getppid() == {os.getpid()}: pass"]
    # Linux shares the cores out by session. In the benchmark's own, the load would slow the controller alone.
    _SPINNING.extend(subprocess.Popen(command, start_new_session=True) for _ in range(count))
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
