"""Deleting folders that may have mounts below them, without ever entering one."""

import os
import re
from collections.abc import Container
from contextlib import suppress

from . import disk, process


def points() -> list[str]:
    """Only the mount table shows a bind mount of the same filesystem."""
    rows = (disk.read("/proc/self/mountinfo") or "").splitlines()
    return [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code.group(1), 8)), row.split(" ")[4]) for row in rows]


def holding(folder: str) -> str:
    return max((point for point in points() if f"{folder}/".startswith(f"{point}/")), key=len, default="/")


def below(folder: str) -> list[str]:
    """The mount points below a folder, deepest first."""
    return sorted((point for point in points() if point.startswith(os.path.realpath(folder) + "/")), reverse=True)


def unmount_below(folder: str) -> None:
    """No unmount is lazy: a mount that is busy must stay visible, so that it is spared."""
    for point in below(folder):
        process.attempt("umount", point, timeout=30)


def _is_lost_and_found(path: str) -> bool:
    """fsck needs this folder, and may have put files in it."""
    return os.path.basename(path) == "lost+found" and os.path.ismount(os.path.realpath(os.path.dirname(path)))


def delete(folder: str, kept: Container[str] = ()) -> list[str]:
    """Return the mounts that were spared. A folder that is itself a mount or a link is only emptied."""
    spared = set(below(folder))

    def empty(path: str) -> None:
        for entry in list(os.scandir(path)):
            if entry.path in spared or entry.path in kept or _is_lost_and_found(entry.path):
                continue
            if entry.is_dir(follow_symlinks=False):
                empty(entry.path)
                remove_if_empty(entry.path)
            else:
                os.unlink(entry.path)

    if os.path.isdir(folder):
        empty(os.path.realpath(folder))
        remove_if_empty(folder)
    return sorted(spared)


def remove_if_empty(folder: str) -> None:
    if not _is_lost_and_found(folder):
        with suppress(OSError):
            os.rmdir(folder)
