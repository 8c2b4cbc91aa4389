"""The answer to the last call that changed this host, for a controller that lost its connection and asks again."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress

from ..shared import layout
from . import disk

_PATH = f"{layout.RUN_DIR}/last-call"


def once(call_id: str, work: Callable[[], str]) -> str:
    """Wait for an earlier try, and give its answer. If that died or never arrived, do the work."""
    os.makedirs(os.path.dirname(_PATH), mode=0o700, exist_ok=True)
    with open(f"{_PATH}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return _answer(call_id, work)
        finally:
            # A server that the work has forked has the file too.
            fcntl.flock(lock, fcntl.LOCK_UN)


def _answer(call_id: str, work: Callable[[], str]) -> str:
    last_id, _, answer = (disk.read(_PATH) or "").partition("\n")
    if last_id == call_id:
        return answer
    answer = work()
    # The answer matters more than its copy.
    with suppress(OSError):
        disk.write(_PATH, f"{call_id}\n{answer}", 0o600)
    return answer
