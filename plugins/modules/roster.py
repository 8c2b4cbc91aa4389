#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: roster
short_description: Internal. Find the cluster's hosts and read their settings
description:
  - Reads the inventory on the controller, and contacts no host. It starts each run.
options:
  operation:
    description: The playbook that is run.
    type: str
    default: site
extends_documentation_fragment: slipway.kubernetes.internal
"""
