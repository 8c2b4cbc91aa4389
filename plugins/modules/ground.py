#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: ground
short_description: Internal. Prove from the hosts what a later turn relies on
description:
  - V(show) reads a host again. V(prove) fails unless all then show what the plan expects of them. A turn that relies on
    a proof refuses without it.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [show, prove]
  name:
    description: For V(prove), which ground.
    type: str
extends_documentation_fragment: slipway.kubernetes.internal
"""
