#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: verdict
short_description: Internal. Refuse with every problem, or release the plan
description:
  - Until this passes, no host has a plan to follow.
options:
  show:
    description: Print the plan, rather than return it as C(summary).
    type: bool
    default: false
extends_documentation_fragment: slipway.kubernetes.internal
"""
