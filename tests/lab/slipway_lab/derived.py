"""Bundles that differ from the lab's own in a few files, and link to the rest."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import bundle, debian
from .cache import cached


@contextmanager
def from_bundle(base: Path, folder: Path) -> Iterator[list[bundle.Entry]]:
    """Yields the manifest's entries, to be changed in place."""
    shutil.copytree(base, folder, copy_function=lambda old, new: Path(new).symlink_to(old), dirs_exist_ok=True)
    manifest = json.loads((base / "manifest.json").read_text())
    yield manifest["files"]
    (folder / "manifest.json").unlink()
    (folder / "manifest.json").write_text(json.dumps(manifest))


def for_debian_12(base: Path) -> Path:
    """Debian 13's runc needs a newer libc. Upstream's is static."""
    tree = debian.unpack("bookworm", ["runc"])

    def build(folder: Path) -> None:
        with from_bundle(base, folder) as files:
            (folder / "programs/runc").unlink()
            runc = bundle.add_program(folder, "runc", tree.version("runc"), tree.find("runc"))
            files[:] = [runc if each["name"] == "runc" else each for each in files]

    return cached("bundle-debian-12", [base.name, tree.root.name], build)
