#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: rotate
short_description: Internal. Open and close a stage of a rotation of keys
description:
  - V(show) reads a host again, for V(open) to hold against the stage before.
  - V(open) refuses a stage that would cut something off, makes the new keys if there are none, and gives the stage's
    hosts to the plays that follow. V(close) does what follows in the cluster. V(note) records either on each master.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [show, open, close, note]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.host.ledger import Host
from ..module_utils.shared.operations import rotation
from ..module_utils.steps import entry
from ..module_utils.steps.rotation import closing, dependents, record

if __name__ == "__main__":
    entry.serve(
        entry.changes(rotation.BEGIN, Host.write),
        entry.changes(rotation.NOTE, record.note),
        entry.changes(rotation.CLOSE, closing.close),
        entry.answers(rotation.FIND_DEPENDENTS, dependents.find),
    )
