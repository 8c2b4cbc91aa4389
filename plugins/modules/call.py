#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: call
short_description: Internal. Run one of Slipway's functions on a host
description:
  - Ansible would pack each module anew in every run, and the host would compile it and Ansible's own library at every
    call. That takes longer than most calls' work. So this module asks for all the hosts' code as one archive, and
    root keeps that compiled in C(/run/slipway) until the next boot.
author: The Slipway contributors (!UNKNOWN)
"""

EXAMPLES = r"""
# Only this collection's own tasks call it.
"""

import base64
import gc
import importlib
import io
import json
import os
import sys
from contextlib import suppress

# Ansible fills this in. Its values are base64, so that no text of a user's can end the string.
ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
CACHE = "/run/slipway"


def run(folder: str, message: bytes) -> None:
    sys.path[0] = folder
    # Collecting garbage among the imports, and again at the exit, would take a sixth of a short call.
    gc.set_threshold(100_000)
    importlib.import_module("slipway.module_utils.steps.entry").serve(message.decode())
    gc.freeze()


def unpack_and_run(code: bytes, kept: str | None, message: bytes) -> None:
    # Only here, since these two cost more than all the rest.
    import tempfile
    import zipfile

    if kept:
        os.makedirs(CACHE, mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept and CACHE) as draft:
        zipfile.ZipFile(io.BytesIO(code)).extractall(f"{draft}/code")
        if kept:
            # Another call may have been first.
            with suppress(OSError):
                os.rename(f"{draft}/code", kept)
        run(kept or f"{draft}/code", message)


def main() -> None:
    arguments = json.loads(ARGUMENTS)
    code, message = (base64.b64decode(arguments[name]) for name in ("code", "message"))
    may_keep = os.geteuid() == 0 and os.access(os.path.dirname(CACHE), os.W_OK)
    kept = f"{CACHE}/code-{arguments['digest']}" if may_keep else None
    if kept and os.path.isdir(kept):
        run(kept, message)
    elif code:
        unpack_and_run(code, kept, message)
    else:
        print(json.dumps({"lacks_code": True}))


if __name__ == "__main__":
    main()
