"""What one task of a run leaves for later ones: observed state and the plan. It holds no key and no secret setting.

The one secret in it is the embedded registry's pull password. The folder is private, and ends with the run.

Variables would do too, but Ansible would template users' text in them again, and copy the whole plan for each host.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class RunStore:
    def __init__(self, private_folder: str) -> None:
        self._folder = Path(private_folder) / "slipway"

    def _path(self, key: tuple[str, ...]) -> Path:
        return self._folder / hashlib.sha256("\0".join(key).encode()).hexdigest()

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def put(self, value: Any, *key: str) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._path(key).with_suffix(f".{os.getpid()}")
        draft.write_bytes(pickle.dumps(value))
        draft.replace(self._path(key))

    def by_host(self, kind: str, hosts: Iterable[str]) -> dict[str, Any]:
        return {host: value for host in hosts if (value := self.get(kind, host)) is not None}

    def get(self, *key: str) -> Any:
        """None if nothing was put there."""
        path = self._path(key)
        return pickle.loads(path.read_bytes()) if path.exists() else None
