#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: reconfigure
short_description: Internal. Apply changed settings to a node's components
description:
  - Writes certificates and configuration, restarts the components that use them, and waits. If one does not come
    back, the old files are restored and the task fails with that component's own log.
options:
  secrets_in:
    description: The name of the registered result that holds the CA keys.
    type: str
    required: true
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.shared import calls
from ..module_utils.steps import components, entry

if __name__ == "__main__":
    entry.serve(entry.changes(calls.RECONFIGURE, components.reconfigure))
