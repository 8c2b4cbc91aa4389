"""Running programs, taking locks and telling the user."""

import fcntl
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn


class LabError(Exception):
    """A failure that is shown as a message, without a traceback."""


def say(message: str) -> None:
    # Standard output is kept for results, such as the folder that `programs` prints.
    sys.stderr.write(f"lab: {message}\n")  # one write, as builds run in threads


def run(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Return a command's output, or raise with what it printed."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False, env=env
    )
    if done.returncode:
        output = (done.stdout + done.stderr).strip()[-3000:]
        raise LabError(f"{shlex.join(map(str, command))} failed with status {done.returncode}:\n{output}")
    return done.stdout


def succeeds(*command: str | Path, timeout: float = 30) -> bool:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False)
    except subprocess.TimeoutExpired:
        return False
    return done.returncode == 0


def become(command: list[str], env: Mapping[str, str] = os.environ) -> NoReturn:
    """Replace this process, so that signals and the exit status are the command's own."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, env)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock on an existing file or folder. It ends with the process, so it is never stale."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
