"""The code that runs on hosts, as the archive that the module `call` carries."""

import base64
import io
import zipfile
from pathlib import Path

from . import run_store
from .run_store import RunStore

_PLUGINS = Path(__file__).parents[2]


def packed(store: RunStore) -> str:
    """The same code gives the same bytes, by which a host finds its copy."""
    if text := store.get(run_store.HOST_CODE):
        return text
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for path in sorted(
            path for folder in ("modules", "module_utils") for path in (_PLUGINS / folder).rglob("*.py")
        ):
            files.writestr(
                zipfile.ZipInfo(f"slipway/{path.relative_to(_PLUGINS)}"), path.read_bytes(), zipfile.ZIP_DEFLATED
            )
    text = base64.b64encode(archive.getvalue()).decode()
    store.put(run_store.HOST_CODE, text)
    return text
