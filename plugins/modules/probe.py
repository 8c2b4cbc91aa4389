#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: probe
short_description: Try the ports of the other hosts
description:
  - Runs only where a host is about to join, and changes nothing.
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Try the ports of the other hosts
  slipway.kubernetes.probe:
"""

from ..module_utils import entry, reach

if __name__ == "__main__":
    entry.answer(lambda request: {"blocked": reach.blocked(request["probes"])})
