#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: verdict
short_description: Internal. Refuse with every problem, or release the plan
description:
  - Until this passes, the later plays have no hosts.
extends_documentation_fragment: slipway.kubernetes.internal
"""
