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


def _readable(lines: list[str]) -> str | list[str]:
    """As JSON only a list reads as lines. As YAML a block does, and is neither folded nor quoted."""
    # This loads the definition of its options.
    callback_loader.get("default", class_only=True)
    form = constants.config.get_config_value("result_format", plugin_type="callback", plugin_name="default")
    return "".join(f"{line}\n" for line in lines) if form == "yaml" else lines


def report(lines: list[str]) -> dict[str, Any]:
    """Ansible then prints the result, as it does that of `debug`."""
    return {"msg": _readable(lines), "_ansible_verbose_always": True}


def failure(text: str) -> dict[str, Any]:
    """Ansible prints `msg` twice, so that has only the first line."""
    headline, *rest = text.splitlines() or [""]
    more = {"reasons": _readable(rest), "_ansible_verbose_always": True} if rest else {}
    return {"failed": True, "msg": headline, **more}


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
