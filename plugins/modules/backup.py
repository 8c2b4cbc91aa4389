#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: backup
short_description: Internal. Take a backup
description:
  - The step C(choose) picks the masters and checks the destination. C(take) runs on each of those.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [choose, take]
extends_documentation_fragment: slipway.kubernetes.internal
"""

import json
import os

from ..module_utils.cluster import restore_tool, snapshots
from ..module_utils.host import backup_folder, binaries, disk
from ..module_utils.host.ledger import Ledger, read_ledger, wait_for_other_runs
from ..module_utils.shared import calls, layout
from ..module_utils.shared.state import BackupFile
from ..module_utils.steps import entry, local_backups


def _ledger() -> Ledger:
    """A cluster is backed up before it is adopted."""
    ledger = read_ledger()
    return {**ledger, "node": ledger["node"] or ledger["adopting"]}


def _hand_over(path: str) -> None:
    """The login user fetches it, from a folder that only this user can enter."""
    folder = os.stat(os.path.dirname(path))
    os.chown(path, folder.st_uid, folder.st_gid)


def take(path: str) -> calls.Snapshot:
    ledger = _ledger()
    facts, files = snapshots.take(ledger, path)
    _hand_over(path)
    return {"facts": facts, "files": files, "warning": restore_tool.warning_for(ledger["node"])}


def note_export(file: BackupFile) -> None:
    disk.write(layout.LAST_EXPORT, json.dumps(file), 0o644)
    snapshots.note(_ledger())


def keep(request: calls.KeepBackup) -> calls.KeptBackup:
    wait_for_other_runs(exclusive=True)
    ledger = _ledger()
    if file := request["file"]:
        binaries.verify(file)
        backup_folder.make_room(os.path.getsize(file["source"]))
        path = backup_folder.add(file["source"], request["playbook"], request["keep"])
        snapshots.note(ledger)
    else:
        path = local_backups.write(ledger, request["playbook"], request["keep"])
    return {"path": path, "size": os.path.getsize(path), "warning": restore_tool.warning_for(ledger["node"])}


def copy(request: calls.CopyBackup) -> None:
    with open(request["path"], "rb") as content:
        disk.write_stream(request["destination"], content, 0o600)
    _hand_over(request["destination"])


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.SNAPSHOT, take),
        entry.answers(calls.NOTE_EXPORT, note_export),
        entry.answers_once(calls.KEEP_BACKUP, keep),
        entry.answers(calls.COPY_BACKUP, copy),
    )
