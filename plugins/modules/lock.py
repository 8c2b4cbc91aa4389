#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: lock
short_description: Internal. Take or release the cluster's lock
description:
  - Runs on the first master, and C(observe) locks the others. A process on the controller
    then renews the lock there until the playbook ends.
options:
  state:
    description: Whether this run is to hold the lock.
    type: str
    required: true
    choices: [present, absent]
extends_documentation_fragment: slipway.kubernetes.internal
"""
