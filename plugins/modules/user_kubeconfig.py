#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: user_kubeconfig
short_description: Internal. Issue a short-lived kubeconfig for a user
description:
  - The CA's key stays in the controller's memory, and the kubeconfig is written there alone.
options:
  step:
    description: Check the request and choose a master, or sign.
    type: str
    required: true
    choices: [choose, issue]
extends_documentation_fragment: slipway.kubernetes.internal
"""
