"""The answer to the last call that changed this host, for a controller that lost its connection and asks again."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ..shared import layout
from . import disk

_PATH = f"{layout.RUN_DIR}/last-call"

Function = TypeVar("Function", bound=Callable[..., object])
REMEMBERED: set[Callable[..., object]] = set()


def remembered(function: Function) -> Function:
    """A call of it that is sent again gets the first answer. The host keeps that answer, so it must hold no secret."""
    REMEMBERED.add(function)
    return function


def once(call_id: str, work: Callable[[], str]) -> str:
    """Wait for an earlier try, and give its answer. If that died or never arrived, do the work."""
    os.makedirs(os.path.dirname(_PATH), mode=0o700, exist_ok=True)
    with open(f"{_PATH}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            last_id, _, answer = (disk.read(_PATH) or "").partition("\n")
            if last_id != call_id:
                answer = work()
                # The answer matters more than its copy.
                with suppress(OSError):
                    disk.write(_PATH, f"{call_id}\n{answer}", 0o600)
            return answer
        finally:
            # A server that the work has forked has the file too.
            fcntl.flock(lock, fcntl.LOCK_UN)
