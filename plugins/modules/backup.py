#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: backup
short_description: Internal. Take a backup to the controller
description:
  - The step C(choose) picks a master and checks the destination. C(take) runs on that master.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [choose, take]
extends_documentation_fragment: slipway.kubernetes.internal
"""

import os

from ..module_utils.cluster import restore_tool, snapshots
from ..module_utils.host.ledger import Ledger, read_ledger
from ..module_utils.shared import calls
from ..module_utils.steps import entry


def _ledger() -> Ledger:
    """A cluster is backed up before it is adopted."""
    ledger = read_ledger()
    return {**ledger, "node": ledger["node"] or ledger["adopting"]}


def take(path: str) -> calls.Snapshot:
    ledger = _ledger()
    facts, files = snapshots.take(ledger, path)
    # The login user fetches it, from a folder that only this user can enter.
    folder = os.stat(os.path.dirname(path))
    os.chown(path, folder.st_uid, folder.st_gid)
    return {"facts": facts, "files": files, "warning": restore_tool.warning_for(ledger["node"])}


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.SNAPSHOT, take),
        entry.answers(calls.NOTE_BACKUP, lambda _: snapshots.note(_ledger())),
    )
