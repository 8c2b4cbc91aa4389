"""Running commands and waiting for conditions."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ..shared.errors import HostError, NotYet

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# kubeadm copies proxy variables into the static pods, so no command inherits the login's environment.
ENVIRONMENT = {"PATH": PATH, "LC_ALL": "C", "HOME": "/root"}
_TOKEN = re.compile(r"\b([a-z0-9]{6})\.[a-z0-9]{16}\b")
_Result = TypeVar("_Result")

# The innermost is last.
activities: list[str] = []


@contextmanager
def doing(text: str) -> Iterator[None]:
    activities.append(text)
    try:
        yield
    finally:
        activities.remove(text)


def require_root() -> None:
    if os.geteuid() != 0:
        raise HostError("Slipway needs root. Connect as root, or let the user become root.")


def which(binary: str) -> str | None:
    return shutil.which(binary, path=PATH)


def attempt(
    *command: str, stdin: str | None = None, env: dict[str, str] | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a command whose failure the caller handles."""
    words = [os.path.basename(command[0]), *(word for word in command[1:] if re.fullmatch(r"[a-z][-a-z.]*", word))]
    try:
        with doing(f"running {' '.join(words)}"):
            return subprocess.run(
                command,
                input=stdin or "",
                env={**ENVIRONMENT, **(env or {})},
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
                check=False,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))


def run(
    *command: str, stdin: str | None = None, env: dict[str, str] | None = None, timeout: float | None = None
) -> str:
    result = attempt(*command, stdin=stdin, env=env, timeout=timeout)
    if result.returncode:
        output = last_lines(result.stderr.strip() or result.stdout)
        raise HostError(_TOKEN.sub(r"\1.(hidden)", f"`{' '.join(command)}` failed:\n{output}"))
    return result.stdout


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(line[:800] for line in text.strip().splitlines()[-count:])


def _pause_after(seconds: float) -> float:
    """Most waits are short, and would otherwise spend much of their time asleep after the event."""
    return min(0.3, 0.05 + seconds / 25)


def wait_for(what: str, check: Callable[[], _Result], timeout: float, interval: float | None = None) -> _Result:
    """Call `check` until it stops raising NotYet, and return its result."""
    began = time.monotonic()
    deadline = began + timeout
    why = ""
    while True:
        with doing(f"waiting up to {timeout:.0f} s for {what}{why}"):
            if why:
                time.sleep(_pause_after(time.monotonic() - began) if interval is None else interval)
            try:
                return check()
            except NotYet as reason:
                if time.monotonic() >= deadline:
                    raise HostError(f"Waited {timeout:.0f} s for {what}: {reason}") from None
                # JSON, or the text of an errno, that follows the words would not fit a line of progress.
                words = re.split(r": [{]| [(]\[", last_lines(str(reason), 1))[0]
                why = f": {textwrap.shorten(words, 160, placeholder=' ...') or 'not yet'}"
