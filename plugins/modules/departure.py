#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: departure
short_description: Internal. Take nodes out of the cluster
description:
  - Runs on a master that stays.
options:
  step:
    description: Drain them, take their members out of etcd, or delete their Node objects.
    type: str
    required: true
    choices: [drain, leave, delete]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import drain, etcd, kube
from ..module_utils.host.ledger import Host
from ..module_utils.shared import calls, layout
from ..module_utils.steps import entry


def _api(host: Host, timeout: int) -> kube.Api:
    """An adopted master's kubeconfig may name the very master that has died."""
    own = f"https://{layout.host_port(host.ledger['node']['ips'][0], layout.API_PORT)}"
    return kube.Api(server=own if host.ledger.get("adopted") else None, patience=timeout)


def drain_nodes(host: Host, request: calls.Drain) -> None:
    drain.drain(
        host, _api(host, request["timeout"]), request["names"], request["drain_timeout"], force=request["force"]
    )


def leave_etcd(host: Host, request: calls.Leave) -> None:
    for name, ip in request["nodes"].items():
        etcd.Etcd(request["etcd"]).remove_all([ip], request["timeout"])
        host.did("remove etcd member", name)


def delete_nodes(host: Host, request: calls.Leave) -> None:
    for name in request["nodes"]:
        _api(host, request["timeout"]).forget_node(name)
        host.did("delete node", name)


if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.DRAIN, drain_nodes),
        entry.changes(calls.LEAVE_ETCD, leave_etcd),
        entry.changes(calls.DELETE_NODES, delete_nodes),
    )
