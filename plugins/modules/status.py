#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: status
short_description: Internal. Report on the cluster's health
description:
  - It uses what was observed in this run, contacts no host, and writes C(slipway_status_file).
extends_documentation_fragment: slipway.kubernetes.internal
"""

RETURN = r"""
report:
  description: The report as data.
  returned: success
  type: dict
"""
