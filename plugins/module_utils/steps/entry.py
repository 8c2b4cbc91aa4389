"""How a module receives its request from the module `call`, and answers."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..host import disk, process
from ..host.ledger import Host
from ..shared import layout
from ..shared.calls import Call, Reply, Request
from ..shared.errors import HostError

Handler = tuple[str, Callable[[Any], object]]


def answers(call: Call[Request, Reply], handle: Callable[[Request], Reply]) -> Handler:
    return call.step, handle


def changes(call: Call[Request, Reply], handle: Callable[[Host, Request], Reply | None]) -> Handler:
    """Hold the host's lock, and answer with the actions that `handle` took, also when it fails half way."""

    def with_host(request: Request) -> object:
        host = Host()
        try:
            reply = handle(host, request)
            return {"actions": host.actions} if reply is None else reply
        except (HostError, OSError) as error:
            raise HostError(str(error), host.actions) from None

    return call.step, with_host


def _tell_progress(has_ended: threading.Event) -> None:
    """A module answers only at its end, so the controller reads this file meanwhile."""
    if has_ended.wait(1):
        return
    with suppress(OSError):
        while not has_ended.wait(1):
            disk.write(layout.PROGRESS, "; ".join(process.activities[:2]), 0o600)
            os.chown(layout.PROGRESS, int(os.environ.get("SUDO_UID", "0")), -1)
        disk.remove(layout.PROGRESS)


def serve(*handlers: Handler) -> None:
    message = json.load(sys.stdin)
    has_ended = threading.Event()
    teller = threading.Thread(target=_tell_progress, args=(has_ended,))
    teller.start()
    try:
        reply = {"answer": dict(handlers)[message["step"]](message["request"])}
    except (HostError, OSError) as error:
        reply = {"failure": str(error), "actions": getattr(error, "actions", ())}
    finally:
        has_ended.set()
        teller.join()
    # As one text, in which Ansible neither converts nor templates anything.
    print(json.dumps({"reply": json.dumps(reply)}))
