#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: gate
short_description: Internal. Wait until a master may be taken out of service, or is back
description:
  - V(before) passes when every other etcd member is healthy and every other API server is ready, or when this master is
    down already. V(after) waits for this master's control plane.
  - V(removal) runs on a master that stays, and passes when the cluster can do without those that leave.
options:
  step:
    description: What to wait for.
    type: str
    default: before
    choices: [before, after, removal]
  stops_etcd:
    description: Whether what lies between the two steps may stop etcd, whatever the plan restarts.
    type: bool
    default: false
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import gate
from ..module_utils.host.ledger import read_ledger
from ..module_utils.shared import calls
from ..module_utils.steps import components, entry, etcd_service


def wait(request: calls.Gate) -> None:
    gate.wait_until_safe(
        request["ip"],
        request["etcd"],
        request["timeout"],
        masters=request["masters"],
        stops_etcd=request["stops_etcd"],
        stops_api=request["stops_api"],
    )


def wait_for_health(request: calls.Health) -> None:
    ledger = read_ledger()
    if request["of_service"]:
        etcd_service.wait_until_healthy(request["ip"], request["timeout"])
    if pods := components.own_pods(ledger) if (ledger["node"] or {}).get("joined") and request["of_api"] else ():
        components.wait_until_healthy([*pods, "kubelet"], request["ip"], request["timeout"])


def wait_until_may_leave(request: calls.Leave) -> None:
    gate.wait_until_may_leave(list(request["nodes"].values()), request["etcd"], request["timeout"], request["masters"])


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.GATE, wait),
        entry.answers(calls.WAIT_FOR_HEALTH, wait_for_health),
        entry.answers(calls.GATE_REMOVAL, wait_until_may_leave),
    )
