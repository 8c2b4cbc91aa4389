#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: etcd
short_description: Internal. Look after a master's etcd member
description:
  - V(compact) drops the cluster's old revisions, V(defragment) gives one member's free space back, and V(disarm) clears
    the alarm NOSPACE. V(replace) gives the master a new member, and keeps the damaged data.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [compact, defragment, disarm, replace]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.shared import calls
from ..module_utils.steps import entry, etcd_upkeep, member_repair

if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.COMPACT, etcd_upkeep.compact),
        entry.changes(calls.DEFRAGMENT, etcd_upkeep.defragment),
        entry.changes(calls.DISARM, etcd_upkeep.disarm),
        entry.changes(calls.REPLACE_MEMBER, member_repair.replace),
    )
