#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: removal_plan
short_description: Internal. Decide what a removal or a reset does, or refuse
description:
  - Runs on the controller. Until it passes, the later plays have no hosts.
options:
  operation:
    description: The playbook that is run.
    type: str
    required: true
    choices: [remove_node, reset]
extends_documentation_fragment: slipway.kubernetes.internal
"""

RETURN = r"""
farewell:
  description: What to tell the user at the end. For a reset, the hosts that it will miss.
  returned: success
  type: list
  elements: str
"""
