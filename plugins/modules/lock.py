#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lock
short_description: Internal. Take or release the cluster's lock
description:
  - Runs on the first master, and C(observe) locks the others. A process on the controller
    then renews the lock there until the playbook ends.
options:
  state:
    description: Whether this run is to hold the lock.
    type: str
    required: true
    choices: [present, absent]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import lock
from ..module_utils.host.process import require_root
from ..module_utils.shared import calls
from ..module_utils.steps import entry


def claim(request: calls.Claim) -> calls.LockHolder | None:
    require_root()
    return lock.claim(request)


if __name__ == "__main__":
    entry.serve(entry.answers(calls.CLAIM_LOCK, claim), entry.answers(calls.RELEASE_LOCK, lock.release))
