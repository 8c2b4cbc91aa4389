#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gate
short_description: Internal. Wait until this master may be changed
description:
  - Passes when every other etcd member is healthy and every other API server is ready, or when this master is down
    already.
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import gate
from ..module_utils.shared import calls
from ..module_utils.steps import entry


def wait(request: calls.Gate) -> None:
    gate.wait_until_safe(request["ip"], request["etcd"], request["timeout"], stops_etcd=request["stops_etcd"])


if __name__ == "__main__":
    entry.serve(entry.answers(calls.GATE, wait))
