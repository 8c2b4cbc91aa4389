"""The backups that a master keeps on its own disk, and the room that they may take there."""

from __future__ import annotations

import calendar
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress

from ..shared import layout
from ..shared.errors import HostError
from ..shared.state import BackupFile
from . import disk

_STAMP = "%Y%m%d-%H%M%S"
# A playbook's has that playbook's name after the time. Other files in the folder are the user's.
_NAME = re.compile(r"(\d{8}-\d{6})(-[a-z]+)?\.backup")
# The snapshot, the archive, and the archive encrypted.
DRAFTS = (".snapshot", ".draft", ".sealed")


def listed() -> list[BackupFile]:
    """The present cluster's backups, oldest first."""
    return _in(layout.BACKUP_DIR)


def before_reset() -> list[BackupFile]:
    return _in(layout.before_reset_dir())


def set_aside() -> None:
    folder = layout.before_reset_dir()
    for backup in listed():
        os.makedirs(folder, mode=0o700, exist_ok=True)
        os.replace(backup["path"], f"{folder}/{os.path.basename(backup['path'])}")


def _in(folder: str) -> list[BackupFile]:
    backups: list[BackupFile] = []
    for name in disk.listing(folder):
        path = f"{folder}/{name}"
        if (match := _NAME.fullmatch(name)) and os.path.isfile(path):
            # Its digits may be no date, or the timer may have just deleted it.
            with suppress(ValueError, FileNotFoundError):
                taken = calendar.timegm(time.strptime(match[1], _STAMP))
                backups.append({"controller": "", "path": path, "time": taken, "size": os.path.getsize(path)})
    return backups


def must_go(backups: Sequence[BackupFile], needed: int, free: int, total: int) -> list[BackupFile] | None:
    """The oldest backups, until `needed` more bytes fit; or None if they would not even beside the newest alone.

    They fit if a fifth of the disk stays free, which is above where the kubelet evicts pods. On a disk that is fuller
    anyway, they fit while all backups take a tenth of what is free.
    """
    for count in range(max(len(backups), 1)):
        room = free + sum(backup["size"] for backup in backups[:count])
        held = sum(backup["size"] for backup in backups[count:])
        if room - needed >= total / 5 or held + needed <= room / 10:
            return list(backups[:count])
    return None


def make_room(needed: int) -> None:
    os.makedirs(layout.BACKUP_DIR, mode=0o700, exist_ok=True)
    usage = shutil.disk_usage(layout.BACKUP_DIR)
    going = must_go(listed(), needed, usage.free, usage.total)
    if going is None:
        raise HostError(
            f"{layout.BACKUP_DIR} has {usage.free >> 20} of {usage.total >> 20} MiB free, which leaves no room for a"
            f" backup that needs {needed >> 20} MiB. Free some, or mount a larger disk there."
        )
    for backup in going:
        disk.remove(backup["path"])


def _is_of_timer(path: str) -> bool:
    return path.removesuffix(".backup")[-1].isdigit()


def add(source: str, playbook: str, keep: int) -> str:
    """Old backups go only once the new one is in. The timer's and the playbooks' count apart, so both kinds stay."""
    suffix = f"-{playbook}" if playbook else ""
    path = f"{layout.BACKUP_DIR}/{time.strftime(_STAMP, time.gmtime())}{suffix}.backup"
    disk.move_in(source, path, 0o600)
    others = [backup["path"] for backup in listed() if backup["path"] != path]
    alike = [other for other in others if _is_of_timer(other) == _is_of_timer(path)]
    for old in alike[: max(0, len(alike) - keep + 1)]:
        disk.remove(old)
    return path
