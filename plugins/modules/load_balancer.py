#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: load_balancer
short_description: Internal. Set up a host of load_balancers
description:
  - Installs HAProxy and keepalived from the host's own packages, and runs them as services of Slipway's.
options:
  step:
    description: What to set up.
    type: str
    required: true
    choices: [system, haproxy, floating]
extends_documentation_fragment: slipway.kubernetes.internal
"""
