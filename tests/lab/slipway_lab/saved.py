"""Copies of a whole lab that is switched off: its hosts' disks, its key and its inventory."""

import json
import os
import re
import shutil
from pathlib import Path

from . import flavour, ssh
from .host import all_hosts
from .paths import CACHE, INVENTORY, LAB_ID, STATE
from .system import LabError, run

# The inventory has paths of this clone's lab, so no other clone can use its copies.
_SAVED = CACHE / f"saved-{LAB_ID}"
# Overlays keep what was deleted in extended attributes.
_TAR = ("tar", "--xattrs", "--xattrs-include=*", "--numeric-owner", "--sparse")
_LARGE = 1 << 20


def folder(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise LabError(f"{name!r} is no name for a saved lab. Use letters, digits, dots and hyphens.")
    return _SAVED / name


def is_intact(name: str) -> bool:
    """A host that wrote into a shared file has changed the copy too, and the cache may have lost a host's root."""
    try:
        record = json.loads((folder(name) / "record.json").read_text())
        stamps = {path: _stamp(folder(name) / "shared" / path) for path in record["shared"]}
    except FileNotFoundError:
        return False
    return stamps == record["shared"] and all(map(os.path.isdir, record["roots"]))


def write(name: str) -> None:
    target = folder(name)
    shutil.rmtree(target, ignore_errors=True)
    _SAVED.mkdir(mode=0o700, exist_ok=True)
    target.mkdir()
    disks = [host.folder / "disk" for host in all_hosts()]
    shared = [str(path.relative_to(STATE)) for disk in disks for path in _programs_and_layers(disk)]
    for path in shared:
        _share(STATE / path, target / "shared" / path)
    (target / "shared.txt").write_text("".join(f"{path}\n" for path in shared))
    members = [path.relative_to(STATE) for path in (ssh.KEY, ssh.PUBLIC_KEY, flavour.FILE, *disks)]
    but_shared = ("--no-wildcards", "--anchored", f"--exclude-from={target}/shared.txt")
    run(*_TAR, "--create", f"--file={target}/disks.tar", f"--directory={STATE}", *but_shared, *members)
    shutil.copytree(INVENTORY, target / "inventory")
    record = {
        "shared": {path: _stamp(target / "shared" / path) for path in shared},
        "roots": [os.readlink(disk / "lower") for disk in disks],
    }
    # Last, so that a copy which was interrupted is not intact.
    (target / "record.json").write_text(json.dumps(record))


def read(name: str) -> None:
    source = folder(name)
    run(*_TAR, "--extract", f"--file={source}/disks.tar", f"--directory={STATE}")
    for path in (source / "shared.txt").read_text().splitlines():
        _share(source / "shared" / path, STATE / path)
    shutil.copytree(source / "inventory", INVENTORY)


def _programs_and_layers(disk: Path) -> list[Path]:
    """Most of a disk, and never written in place. Hard links spare their copying."""
    kinds = ("(", "-perm", "-u+x", "-o", "-path", "*/blobs/sha256/*", ")")
    found = run("find", disk, "-type", "f", "-size", f"+{_LARGE}c", *kinds)
    return [Path(line) for line in found.splitlines()]


def _share(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.stat().st_dev == target.parent.stat().st_dev:
        os.link(source, target)
    else:
        run("cp", "--archive", source, target)


def _stamp(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns, found.st_mode, found.st_uid]
