#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: probe
short_description: Internal. Try the ports of the other hosts, and a floating address
description:
  - Runs only where a host is about to join or to float an address, and changes nothing.
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.network import neighbours, reach
from ..module_utils.shared import calls
from ..module_utils.steps import entry

if __name__ == "__main__":
    entry.serve(entry.answers(calls.PROBE, reach.blocked), entry.answers(calls.PROBE_ADDRESS, neighbours.holder))
