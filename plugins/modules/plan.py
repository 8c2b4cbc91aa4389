#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: plan
short_description: Internal. Decide what each host needs
description:
  - Compares the settings with the observed state on the controller, and checks the files that will be sent.
extends_documentation_fragment: slipway.kubernetes.internal
"""
