#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gate
short_description: Wait until this master may be changed
description:
  - Passes when every other etcd member is healthy and every other API server is ready, or when this master is down
    already.
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Wait until this master may be changed
  slipway.kubernetes.gate:
"""

from typing import Any

from ..module_utils import entry, gate


def wait(request: entry.Request) -> dict[str, Any]:
    gate.wait_until_safe(request["ip"], request["masters"], request["timeout"], stops_etcd=request["stops_etcd"])
    return {}


if __name__ == "__main__":
    entry.answer(wait)
