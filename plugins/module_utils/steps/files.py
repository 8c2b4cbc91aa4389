"""Small files that the controller reads or writes."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..host import credentials, disk
from ..host.ledger import Host
from ..shared import calls


def read_credentials(folder: str) -> calls.Credentials:
    folder = os.path.expanduser(folder)
    return {"authorities": credentials.authorities(folder), "view": credentials.public_view(folder)}


def write(request: calls.Write) -> dict[str, str | None]:
    """Return the old text of each file that differs, or None for a secret one."""
    written = {}
    for file in request["files"]:
        path = os.path.abspath(os.path.expanduser(file["path"]))
        if disk.differs({**file, "path": path}):
            written[file["path"]] = (disk.read(path) or "") if file["mode"] & 0o004 else None
            if not request["check"]:
                disk.write(path, file["content"], file["mode"])
    return written


def read(path: str) -> str | None:
    return disk.read(path)


def write_owned(host: Host, files: Sequence[calls.FileSpec]) -> None:
    """Write files that the ledger lists, so that a reset removes them."""
    host.write(files)
