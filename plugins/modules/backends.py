#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: backends
short_description: Tell a node's balancer which masters there are
description:
  - For removals, and for hosts outside C(--limit). One that does not answer, or is not a node yet, is left alone.
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Tell a node's balancer which masters there are
  slipway.kubernetes.backends:
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
"""

from typing import Any

from ..module_utils import disk, entry, layout, systemd, units
from ..module_utils.host import Host, read_ledger


def follow(request: entry.Request) -> dict[str, Any]:
    file = request["service"]["files"][0]
    if layout.BALANCER_CONFIG not in read_ledger()["files"] or not (
        disk.differs(file) or systemd.owed(layout.BALANCER_UNIT)
    ):
        return {"before": None}
    before = disk.read(file["path"]) or ""
    if not request["check"]:
        units.converge(Host(), request["service"], request["timeout"])
    return {"before": before}


if __name__ == "__main__":
    entry.answer(follow)
