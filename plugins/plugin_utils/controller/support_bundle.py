"""The support bundle's file, and how its room is shared out among the hosts."""

import io
import json
import os
import platform
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from ..base.yaml_text import from_yaml

FORMAT = 1
_ROOT = Path(__file__).parents[3]
_FULL_SHARE = 1 << 20
# So many hosts get a full share, and all others together as much again.
_MOST_FULL_SHARES = 16


def shares(hosts: Sequence[str], foremost: Iterable[str]) -> dict[str, int]:
    """The bytes that each host may give, before compression."""
    known = set(hosts)
    ordered = [host for host in dict.fromkeys([*foremost, *hosts]) if host in known]
    others = ordered[_MOST_FULL_SHARES:]
    small = min(_FULL_SHARE, _MOST_FULL_SHARES * _FULL_SHARE // max(1, len(others)))
    return dict.fromkeys(ordered[:_MOST_FULL_SHARES], _FULL_SHARE) | dict.fromkeys(others, small)


def of_controller() -> dict[str, object]:
    """An installed collection has its version in the one file, and a clone in the other."""
    manifest = _ROOT / "MANIFEST.json"
    if manifest.exists():
        version = json.loads(manifest.read_text())["collection_info"]["version"]
    else:
        version = from_yaml((_ROOT / "galaxy.yml").read_text())[0]["version"]
    return {"format": FORMAT, "slipway": version, "python": platform.python_version()}


def write(path: Path, entries: Iterable[tuple[str, str]], now: datetime) -> None:
    """Only its owner may read it, and it appears only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as directory:
        draft = Path(directory, path.name)
        draft.touch(0o600)
        with tarfile.open(draft, "w:gz", compresslevel=6) as archive:
            for name, text in entries:
                data = text.encode()
                member = tarfile.TarInfo(f"slipway-support/{name}")
                member.size = len(data)
                member.mtime = int(now.timestamp())
                archive.addfile(member, io.BytesIO(data))
        os.replace(draft, path)
