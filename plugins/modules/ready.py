#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: ready
short_description: Internal. Finish the cluster, and wait until it works
description:
  - Sets labels and taints, waits for the nodes of this run and their network's pods, and installs and spreads CoreDNS.
  - Starts a pod on each new node, which M(slipway.kubernetes.traffic) tries and then removes.
extends_documentation_fragment: slipway.kubernetes.internal
"""

RETURN = r"""
summary:
  description: The cluster's state, and the way to a kubeconfig.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.cluster import kubelet_access
from ..module_utils.shared import calls
from ..module_utils.steps import entry, readiness

if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.READY, readiness.finish),
        entry.answers(calls.WAIT_FOR_REQUESTS, kubelet_access.wait_for_requests),
        entry.answers(calls.APPROVE, kubelet_access.approve),
    )
