"""The code that runs on hosts, as the archive that the module `call` carries."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ..base.files import fingerprint
from . import run_store
from .run_store import RunStore

_PLUGINS = Path(__file__).parents[2]


def digest(store: RunStore) -> str:
    """By this a host finds its copy."""
    if not (known := store.get(run_store.HOST_CODE)):
        known = fingerprint([(name, hashlib.sha256(content).hexdigest()) for name, content in _files()])
        store.put(run_store.HOST_CODE, known)
    return known


def _files() -> Iterator[tuple[str, bytes]]:
    for path in sorted(path for folder in ("modules", "module_utils") for path in (_PLUGINS / folder).rglob("*.py")):
        yield f"slipway/{path.relative_to(_PLUGINS)}", path.read_bytes()


def packed() -> str:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
        for name, content in _files():
            files.writestr(name, content)
    return base64.b64encode(archive.getvalue()).decode()
