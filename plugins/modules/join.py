#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: join
short_description: Internal. Initialise the cluster, or join it
description:
  - Issues a master's certificates, runs kubeadm, and waits for the node's components. It finishes what an
    interrupted run began.
options:
  secrets_in:
    description: The name of the registered result that holds the CA keys, or the join token.
    type: str
    required: true
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.host.ledger import Host
from ..module_utils.shared import calls
from ..module_utils.steps import entry, joining
from ..module_utils.steps.transitions import promotion


def join(host: Host, request: calls.Join) -> None:
    if request["node"]["founder"]:
        joining.init_cluster(host, request)
    elif request["is_promoted"]:
        promotion.promote(host, request)
    elif request["node"]["master"]:
        joining.join_master(host, request)
    else:
        joining.join_worker(host, request)


if __name__ == "__main__":
    entry.serve(entry.changes(calls.JOIN, join))
