#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: backup
short_description: Take a backup to the controller
description:
  - The step C(choose) picks a master and checks the destination. C(take) runs on that master.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [choose, take]
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Take the backup
  slipway.kubernetes.backup:
    step: take
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
summary:
  description: Lines for a person to read.
  returned: success
  type: list
  elements: str
"""

import os
from typing import Any

from ..module_utils import entry, restore_tool, snapshots
from ..module_utils.host import read_ledger


def handle(request: entry.Request) -> dict[str, Any]:
    if request.get("done"):
        snapshots.note(read_ledger()["node"])
        return {}
    ledger = read_ledger()
    facts, files = snapshots.take(ledger, request["path"])
    # The login user fetches it, from a folder that only this user can enter.
    folder = os.stat(os.path.dirname(request["path"]))
    os.chown(request["path"], folder.st_uid, folder.st_gid)
    return {"facts": facts, "files": files, "doubt": restore_tool.doubt(ledger["node"]["ips"][0])}


if __name__ == "__main__":
    entry.answer(handle)
