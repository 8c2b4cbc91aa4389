#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: transition
short_description: Internal. The steps between the turns in which a live cluster's endpoint or encryption changes
description:
  - V(reach) waits until the node reaches every API server under the new endpoint's name. V(network) waits until the pod
    network has moved there. V(rewrite) has every Secret stored anew.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [reach, network, rewrite]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import kube, network_health
from ..module_utils.host import disk, web
from ..module_utils.host.process import wait_for
from ..module_utils.shared import calls, k8s, layout
from ..module_utils.shared.networks import NETWORKS
from ..module_utils.steps import entry
from ..module_utils.steps.transitions import rewriting


def reach(request: calls.Reach) -> None:
    ca = disk.read(f"{layout.KUBERNETES_DIR}/{layout.CA}") if request["masters"] else None
    context = web.tls(ca, server_name=request["endpoint"].rpartition(":")[0].strip("[]"))

    def check() -> None:
        for url in (*map(kube.ready_url, request["masters"]), f"https://{request['endpoint']}/readyz"):
            web.request(url, context, timeout=4)

    wait_for(f"the API at {request['endpoint']}", check, request["timeout"], interval=0.5)


def wait_for_network(request: calls.Nodes) -> None:
    api = kube.Api(patience=request["timeout"])
    # A node that is down stalls a rollout.
    is_whole = all(map(k8s.is_ready, api.items(kube.NODES)))
    agent = NETWORKS[request["cni"]].agent
    network_health.wait_for_daemons(api, agent, request["names"], request["timeout"], current=is_whole)


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.REACH_ENDPOINT, reach),
        entry.answers(calls.WAIT_FOR_NETWORK, wait_for_network),
        entry.changes(calls.REWRITE, rewriting.rewrite),
        entry.changes(calls.ENSURE_REWRITTEN, rewriting.ensure),
    )
