#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: authorities
short_description: Internal. Fetch the CA keys into the controller's memory
description:
  - Reads them from the master that the task is delegated to, and only when the host needs a certificate. Run it
    with C(no_log), register the result, and clear that afterwards.
extends_documentation_fragment: slipway.kubernetes.internal
"""
