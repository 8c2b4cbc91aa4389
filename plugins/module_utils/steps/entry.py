"""How a module receives its request from the module `call`, and answers."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ..host import disk, last_call, process
from ..host.ledger import Host
from ..shared import layout
from ..shared.calls import Call, Reply, Request
from ..shared.errors import HostError


class Handler(NamedTuple):
    step: str
    handle: Callable[[Any], object]
    is_done_once: bool


def answers(call: Call[Request, Reply], handle: Callable[[Request], Reply]) -> Handler:
    """For a call that only reads, or that does no more the second time."""
    return Handler(call.step, handle, is_done_once=False)


def answers_once(call: Call[Request, Reply], handle: Callable[[Request], Reply]) -> Handler:
    """If the call is sent again, it gets the first answer. The host keeps that answer, so it must hold no secret."""
    return Handler(call.step, handle, is_done_once=True)


def changes(call: Call[Request, Reply], handle: Callable[[Host, Request], Reply | None]) -> Handler:
    """Hold the host's lock, and answer with the actions that `handle` took, also when it fails half way."""

    def with_host(request: Request) -> object:
        host = Host()
        try:
            reply = handle(host, request)
            return {"actions": host.actions} if reply is None else reply
        except (HostError, OSError) as error:
            raise HostError(str(error), host.actions) from None

    return Handler(call.step, with_host, is_done_once=True)


def _tell_progress(has_ended: threading.Event) -> None:
    """A module answers only at its end, so the controller reads this file meanwhile."""
    if has_ended.wait(1):
        return
    with suppress(OSError):
        while not has_ended.wait(1):
            disk.write(layout.PROGRESS, "; ".join(process.activities[:2]), 0o600)
            os.chown(layout.PROGRESS, int(os.environ.get("SUDO_UID", "0")), -1)
        disk.remove(layout.PROGRESS)


def _reply(handler: Handler, request: object) -> str:
    has_ended = threading.Event()
    teller = threading.Thread(target=_tell_progress, args=(has_ended,))
    teller.start()
    try:
        return json.dumps({"answer": handler.handle(request)})
    except (HostError, OSError) as error:
        return json.dumps({"failure": str(error), "actions": getattr(error, "actions", ())})
    finally:
        has_ended.set()
        teller.join()


def serve(*handlers: Handler) -> None:
    # A step that loses its connection still comes to its end, also with a terminal.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    message = json.load(sys.stdin)
    [handler] = (handler for handler in handlers if handler.step == message["step"])
    work = partial(_reply, handler, message["request"])
    reply = last_call.once(message["id"], work) if handler.is_done_once else work()
    # As one text, in which Ansible neither converts nor templates anything.
    print(json.dumps({"reply": reply}))
