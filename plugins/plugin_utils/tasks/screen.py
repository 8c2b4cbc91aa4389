"""What a task shows beside its status: how far it is, why it failed, or a report."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ansible import constants
from ansible.plugins.loader import callback_loader
from ansible.utils.display import Display

from .run_store import RunStore

_SILENCE = 10


def report(lines: list[str]) -> dict[str, Any]:
    """Ansible then prints the result, as it does that of `debug`."""
    return {"msg": lines, "_ansible_verbose_always": True}


def failure(text: str) -> dict[str, Any]:
    """Ansible prints `msg` twice, so that has only the first line. As JSON, only a list reads as lines."""
    headline, *rest = text.splitlines() or [""]
    if not rest:
        return {"failed": True, "msg": headline}
    # This loads the definition of its options.
    callback_loader.get("default", class_only=True)
    form = constants.config.get_config_value("result_format", plugin_type="callback", plugin_name="default")
    reasons = "".join(f"{line}\n" for line in rest) if form == "yaml" else rest
    return {"failed": True, "msg": headline, "reasons": reasons, "_ansible_verbose_always": True}


@contextmanager
def progress(store: RunStore, host: str, activity: Callable[[], str]) -> Iterator[None]:
    """One line at a time for all hosts of a task. It goes to stderr, since a program may be reading stdout."""
    began, has_ended = time.time(), threading.Event()

    def tell() -> None:
        stamp, pause = store.scratch("progress"), _SILENCE + 0.0
        while not has_ended.wait(pause):
            with store.turn("progress"):
                pause = _SILENCE - (time.time() - os.path.getmtime(stamp) if stamp.exists() else _SILENCE)
                if pause > 0:
                    continue
                stamp.touch()
            text, pause = activity(), _SILENCE
            if not has_ended.is_set():
                Display().display(f"{host}: {text} ({time.time() - began:.0f} s)", stderr=True)

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
