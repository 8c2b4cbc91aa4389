"""The record of a rotation: the shared files as each stage has them, and how far it is."""

from __future__ import annotations

import json
from typing import Any

from ...host import disk
from ...host.ledger import Host
from ...shared import convergence, layout
from ...shared.errors import HostError
from ...shared.operations import rotation
from ...shared.state import Progress, Rotation

_PATH = f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"


def read() -> dict[str, Any]:
    """Empty where there is none."""
    record: dict[str, Any] = json.loads(disk.read(_PATH) or "{}")
    if record and record["format"] != rotation.FORMAT:
        raise HostError(f"{_PATH} has format {record['format']}, from a newer Slipway. Upgrade the collection.")
    return record


def view() -> Rotation | None:
    if not (record := read()):
        return None
    return {
        "kinds": record["kinds"],
        "progress": record["progress"],
        "digests": {
            stage: {name: convergence.digest(text) for name, text in files.items()}
            for stage, files in record["files"].items()
        },
        "new_ca": record["files"][rotation.FINISH][layout.CA],
        "is_recovery": record["is_recovery"],
        "is_bridged": record["is_bridged"],
    }


def note(host: Host, progress: Progress | None) -> None:
    """A master that has no record yet gets the keeper's in its turn."""
    if progress is None:
        host.remove([_PATH])
    elif record := read():
        disk.write(_PATH, json.dumps({**record, "progress": progress}, indent=1, sort_keys=True), 0o600)
