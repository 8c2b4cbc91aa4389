#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: traffic
short_description: Prove that pod traffic passes between nodes, and that DNS answers
description:
  - Runs after M(slipway.kubernetes.ready), which finds an address in the pod network for each node.
options:
  step:
    description:
      - With V(try), a node connects to the other nodes' addresses, and asks DNS a name.
      - V(judge) runs on a master. It fails with the pairs of hosts that are cut off, or says what was proved.
    type: str
    required: true
    choices: [try, judge]
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Try the pod network and DNS
  slipway.kubernetes.traffic:
    step: try
"""

RETURN = r"""
summary:
  description: The cluster's state, what was proved of it, and the way to a kubeconfig.
  returned: from V(judge)
  type: list
  elements: str
"""

from typing import Any

from ..module_utils import entry, kube, traffic
from ..module_utils.networks import NETWORKS


def handle(request: entry.Request) -> dict[str, Any]:
    if request["step"] == "try":
        return traffic.try_all(request)
    api = kube.Api(patience=request["timeout"])
    if request["step"] == "remove_pods":
        traffic.remove_pods(api)
        return {}
    return traffic.targets(api, NETWORKS[request["cni"]])


if __name__ == "__main__":
    entry.answer(handle)
