#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintain
short_description: Internal. One step of a host's maintenance
description:
  - V(look) finds the updates, and V(update) installs them. V(reboot) only tells whether one is due, and V(wait) waits
    for the kubelet after it. V(note) marks the host as done, and V(finish) takes that mark away once all are.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [look, update, reboot, wait, note, finish]
extends_documentation_fragment: slipway.kubernetes.internal
"""

import time

from ..module_utils.host import disk, packages, units
from ..module_utils.host.ledger import Host, read_ledger
from ..module_utils.shared import calls, layout
from ..module_utils.shared.errors import HostError
from ..module_utils.shared.state import Upkeep
from ..module_utils.steps import entry


def _boot_id() -> str:
    return (disk.read("/proc/sys/kernel/random/boot_id") or "").strip()


def look(request: calls.Updates) -> Upkeep:
    try:
        updates, trouble = packages.updates(request["proxy"]) if request["is_wanted"] else [], ""
    except HostError as error:
        updates, trouble = [], str(error)
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return {
        "updates": updates,
        "trouble": trouble,
        "must_reboot": packages.must_reboot(),
        "boot_id": _boot_id(),
        "time": now,
    }


def wait(request: calls.Timed) -> str:
    if read_ledger()["node"]:
        units.wait_until_healthy(layout.KUBELET_UNIT, layout.KUBELET_HEALTH, request["timeout"])
    return _boot_id()


def note(host: Host, is_done: bool) -> None:
    host.ledger["maintained"] = time.time() if is_done else 0
    host.save()


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.LOOK_FOR_UPKEEP, look),
        entry.changes(calls.UPDATE_PACKAGES, lambda host, request: packages.update(host, request["proxy"])),
        entry.answers(calls.WAIT_FOR_HOST, wait),
        entry.changes(calls.NOTE_MAINTAINED, note),
    )
