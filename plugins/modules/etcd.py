#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: etcd
short_description: Internal. Look after a host's etcd member
description:
  - V(compact) drops the cluster's old revisions, V(defragment) gives one member's free space back, and V(disarm) clears
    the alarm NOSPACE. V(replace) gives the master a new member, and keeps the damaged data.
  - Where etcd is apart from the masters, V(ca) gives a new cluster's first master etcd's CA, and V(member) starts,
    changes or replaces the host's service.
options:
  secrets_in:
    description: For V(member), the name of the registered result that holds the CA keys.
    type: str
  step:
    description: What to do.
    type: str
    required: true
    choices: [compact, defragment, disarm, replace, ca, member]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.host.ledger import Host
from ..module_utils.shared import calls
from ..module_utils.steps import entry, etcd_service, etcd_upkeep, member_repair

if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.COMPACT, etcd_upkeep.compact),
        entry.changes(calls.DEFRAGMENT, etcd_upkeep.defragment),
        entry.changes(calls.DISARM, etcd_upkeep.disarm),
        entry.changes(calls.REPLACE_MEMBER, member_repair.replace),
        entry.changes(calls.CONVERGE_MEMBER, etcd_service.converge),
        entry.changes(calls.WRITE_ETCD_CA, Host.write),
    )
