#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: restore
short_description: Internal. One step of a restore
description:
  - C(find) tells which master has the backup, if one has. C(prove) verifies all of it on the controller, and keeps its
    keys under the one that C(seal) made. The others run on the masters and the hosts of etcd, in the order of the
    choices.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [find, seal, prove, unpack, stop, replace, member, launch, wait, reconcile, hear]
  secrets_in:
    description: The variable in which the result of C(seal) was registered.
    type: str
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.shared import calls
from ..module_utils.steps import entry, recovery

if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.UNPACK_SNAPSHOT, recovery.unpack),
        entry.changes(calls.STOP_CONTROL_PLANE, recovery.stop),
        entry.changes(calls.REPLACE_ETCD_DATA, recovery.replace),
        entry.changes(calls.LAUNCH_CONTROL_PLANE, recovery.launch),
        entry.changes(calls.WAIT_FOR_CONTROL_PLANE, recovery.wait),
        entry.changes(calls.RECONCILE_NODES, recovery.reconcile),
        entry.changes(calls.WAIT_FOR_KUBELETS, recovery.wait_for_kubelets),
    )
