#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: range_host
short_description: Internal. Add one host of a range to the inventory
description:
  - Ansible takes C(192.0.2.2-192.0.2.9) for one host. Each address gets that entry's groups and variables.
options:
  name:
    description: The address.
    type: str
    required: true
  range:
    description: The inventory's entry.
    type: str
    required: true
author: The Slipway contributors (!UNKNOWN)
"""

EXAMPLES = r"""
# Only this collection's own tasks call it.
"""
