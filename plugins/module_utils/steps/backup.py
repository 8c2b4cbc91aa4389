"""Backups on a master: those for the controller, the timer's, and those with which playbooks begin."""

import calendar
import gzip
import json
import os
import re
import time
from collections.abc import Sequence

from ..cluster import etcd, snapshots
from ..host import backup_folder, binaries, disk, last_call, process, systemd
from ..host.ledger import Ledger, read_ledger, wait_for_other_runs
from ..shared import calls, layout
from ..shared.errors import HostError
from ..shared.state import BackupFile

# The timer's random delay, and its wait for a playbook's step or for etcd.
_GRACE_SECONDS = 180


def _ledger() -> Ledger:
    """A cluster is backed up before it is adopted."""
    ledger = read_ledger()
    return {**ledger, "node": ledger["node"] or ledger["adopting"]}


def take(path: str) -> calls.Snapshot:
    ledger = _ledger()
    facts, files = snapshots.take(ledger, path)
    disk.hand_over(path)
    return {"facts": facts, "files": files, "warning": snapshots.restore_warning_for(ledger["node"])}


def note_export(file: BackupFile) -> None:
    disk.write(layout.LAST_EXPORT, json.dumps(file), 0o644)
    snapshots.note(_ledger())


@last_call.remembered
def keep(request: calls.KeepBackup) -> calls.KeptBackup:
    wait_for_other_runs(exclusive=True)
    ledger = _ledger()
    if file := request["file"]:
        binaries.verify(file)
        backup_folder.make_room(os.path.getsize(file["source"]))
        path = backup_folder.add(file["source"], request["playbook"], request["keep"])
        snapshots.note(ledger)
    else:
        path = write(ledger, request["playbook"], request["keep"])
    return {"path": path, "size": os.path.getsize(path), "warning": snapshots.restore_warning_for(ledger["node"])}


def copy(request: calls.CopyBackup) -> None:
    with open(request["path"], "rb") as content:
        disk.write_stream(request["destination"], content, 0o600)
    disk.hand_over(request["destination"])


def write(ledger: Ledger, playbook: str, keep: int, recipients: Sequence[str] = ()) -> str:
    """Take a backup that stays on this master, and return its path. The caller has the host's lock."""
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
            process.run("age", *(f"--recipient={key}" for key in recipients), f"--output={sealed}", plain)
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
    """The time at which the timer should have made a backup, whatever kept it from that. 0 if it missed none."""
    unit = f"{layout.UNIT_DIR}/{layout.BACKUP_TIMER}"
    schedule = re.search(r"(?m)^OnCalendar=(.+)", disk.read(unit) or "")
    service = layout.BACKUP_TIMER.replace(".timer", ".service")
    if not schedule or systemd.show(service)[service].get("ActiveState") == "activating":
        return 0
    since = int(max(last_backup, os.path.getmtime(unit)))
    said = process.attempt("systemd-analyze", "calendar", f"--base-time=@{since}", schedule[1]).stdout
    due = re.search(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC", said.partition("Next elapse")[2])
    moment = calendar.timegm(time.strptime(due[1], "%Y-%m-%d %H:%M:%S")) if due else 0
    return moment if moment + _GRACE_SECONDS < time.time() else 0
