#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: traffic
short_description: Internal. Verify that pod traffic passes between nodes, and that DNS answers
description:
  - Runs after M(slipway.kubernetes.ready), which finds an address in the pod network for each node.
options:
  step:
    description:
      - With V(try), a node connects to the other nodes' addresses, and asks DNS a name.
      - V(judge) runs on a master. It fails with the pairs of hosts that are cut off, or says what was verified.
      - V(finish) does the same, unlocks the cluster, and prints the summary.
    type: str
    required: true
    choices: [try, judge, finish]
extends_documentation_fragment: slipway.kubernetes.internal
"""

RETURN = r"""
summary:
  description: The cluster's state, what was verified, and the way to a kubeconfig.
  returned: from V(judge)
  type: list
  elements: str
"""

from ..module_utils.cluster import kube
from ..module_utils.shared import calls
from ..module_utils.shared.networks import NETWORKS
from ..module_utils.steps import entry, traffic


def targets(request: calls.Nodes) -> calls.TrafficTargets:
    return traffic.targets(kube.Api(patience=request["timeout"]), NETWORKS[request["cni"]])


def remove_pods(request: calls.Timed) -> None:
    traffic.remove_pods(kube.Api(patience=request["timeout"]))


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.TRY_TRAFFIC, traffic.try_all),
        entry.answers(calls.TRAFFIC_TARGETS, targets),
        entry.answers(calls.REMOVE_PROBE_PODS, remove_pods),
    )
