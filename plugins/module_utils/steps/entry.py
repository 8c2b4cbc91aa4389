"""How the module `call` runs a function for the controller, and answers."""

import importlib
import json
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..host import disk, last_call, process
from ..host.ledger import Host
from ..shared import calls, layout, masking
from ..shared.errors import HostError


def serve(text: str) -> None:
    # A step that loses its connection still comes to its end, also with a terminal.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    message: calls.Message = json.loads(text)
    module = importlib.import_module(f"..{message['module']}", __package__)
    function = getattr(module, message["function"])
    is_done_once = message["changes_host"] or function in last_call.REMEMBERED
    if message["changes_host"]:
        function = partial(_change, function)
    work = partial(_reply, function, message["request"])
    reply = last_call.once(message["id"], work) if is_done_once else work()
    print(json.dumps({"reply": masking.mask(reply, message["seed"])}))


def _change(function: Callable[[Host, Any], object], request: object) -> object:
    """Hold the host's lock, and answer with the actions that the function took, also when it fails half way."""
    host = Host()
    try:
        reply = function(host, request)
    except (HostError, OSError) as error:
        raise HostError(str(error), host.actions) from None
    return {"actions": host.actions} if reply is None else reply


def _tell_progress(has_ended: threading.Event) -> None:
    """A module answers only at its end, so the controller reads this file meanwhile."""
    if has_ended.wait(1):
        return
    with suppress(OSError):
        while not has_ended.wait(1):
            disk.write(layout.PROGRESS, "; ".join(process.activities[:2]), 0o600)
            os.chown(layout.PROGRESS, int(os.environ.get("SUDO_UID", "0")), -1)
        disk.remove(layout.PROGRESS)


def _reply(function: Callable[[Any], object], request: object) -> str:
    has_ended = threading.Event()
    teller = threading.Thread(target=_tell_progress, args=(has_ended,))
    teller.start()
    try:
        return json.dumps({"answer": function(request)})
    except (HostError, OSError) as error:
        return json.dumps({"failure": str(error), "actions": getattr(error, "actions", ())})
    finally:
        has_ended.set()
        teller.join()
