"""Things that are built once and shared by every clone."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path

from .paths import CACHE
from .system import locked, say


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """Return the folder for a recipe (any JSON value), which `build` fills on first use."""
    key = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:12]
    folder = CACHE / f"{name}-{key}"
    if folder.is_dir():
        return folder
    lock, partial = CACHE / f".{folder.name}.lock", CACHE / f".{folder.name}.partial"
    CACHE.mkdir(parents=True, exist_ok=True)
    lock.touch()
    with locked(lock):
        if not folder.is_dir():  # another process may have built it while this one waited
            say(f"building {name}")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(folder)
    return folder
