"""Backups that stay on the master that takes them: the timer's, and those with which playbooks begin."""

from __future__ import annotations

import calendar
import gzip
import os
import re
import time
from collections.abc import Sequence

from ..cluster import etcd, snapshots
from ..host import backup_folder, disk, systemd
from ..host.ledger import Ledger
from ..host.process import attempt, run
from ..shared import layout
from ..shared.errors import HostError

# The timer's random delay, and its wait for a playbook's step or for etcd.
_GRACE_SECONDS = 180


def write(ledger: Ledger, playbook: str, keep: int, recipients: Sequence[str] = ()) -> str:
    """The caller has the host's lock. Return the path."""
    database, plain, sealed = drafts = [f"{layout.BACKUP_DIR}/{name}" for name in backup_folder.DRAFTS]
    os.umask(0o077)
    try:
        for leftover in drafts:
            disk.remove(leftover)
        # At most two of the three are there at once.
        backup_folder.make_room(2 * int(etcd.nearest(ledger).call("maintenance/status", {}).get("dbSize", 0)))
        facts, files = snapshots.take(ledger, database)
        with open(plain, "wb") as stream:
            snapshots.pack(stream, facts, files, database)
        disk.remove(database)
        _read_back(plain)
        if recipients:
            run("age", *(f"--recipient={key}" for key in recipients), f"--output={sealed}", plain)
        path = backup_folder.add(sealed if recipients else plain, playbook, keep)
    finally:
        for draft in drafts:
            disk.remove(draft)
    snapshots.note(ledger)
    return path


def _read_back(path: str) -> None:
    """gzip checks its sum at the end."""
    with open(path, "rb") as stream, gzip.GzipFile(fileobj=stream) as unpacked:
        try:
            while unpacked.read(1 << 20):
                pass
        except (EOFError, gzip.BadGzipFile) as error:
            raise HostError(f"The new backup cannot be read back ({error}). Check the disk of {path}.") from None


def missed(last_backup: float) -> float:
    """The time at which the timer should have made one, whatever kept it from that. Else 0."""
    unit = f"{layout.UNIT_DIR}/{layout.BACKUP_TIMER}"
    schedule = re.search(r"(?m)^OnCalendar=(.+)", disk.read(unit) or "")
    service = layout.BACKUP_TIMER.replace(".timer", ".service")
    if not schedule or systemd.show(service)[service].get("ActiveState") == "activating":
        return 0
    since = int(max(last_backup, os.path.getmtime(unit)))
    said = attempt("systemd-analyze", "calendar", f"--base-time=@{since}", schedule[1]).stdout
    due = re.search(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC", said.partition("Next elapse")[2])
    moment = calendar.timegm(time.strptime(due[1], "%Y-%m-%d %H:%M:%S")) if due else 0
    return moment if moment + _GRACE_SECONDS < time.time() else 0
