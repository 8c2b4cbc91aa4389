#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: bundle
short_description: Internal. Build or verify an offline bundle
description:
  - The steps of the playbook C(slipway.kubernetes.bundle). They run on the controller, and contact no host.
options:
  step:
    description: Verify the bundle or list what it must hold; fetch one item of that list; or put the bundle together.
    type: str
    required: true
    choices: [start, add, finish]
  item:
    description: The item to add.
    type: str
extends_documentation_fragment: slipway.kubernetes.internal
"""

RETURN = r"""
wanted:
  description: The items to add. There are none when the bundle was verified.
  returned: from the step start
  type: list
  elements: str
summary:
  description: What the bundle holds, and what hosts must bring.
  returned: from the step finish
  type: list
  elements: str
"""
