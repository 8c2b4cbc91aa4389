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
    description: Drain them, ask how they stand, take their members out of etcd, or delete their Node objects.
    type: str
    required: true
    choices: [drain, ask, leave, delete]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import drain, etcd, kube
from ..module_utils.host.ledger import Host, Ledger, read_ledger
from ..module_utils.host.process import wait_for
from ..module_utils.shared import calls, etcd_members, k8s, layout
from ..module_utils.steps import entry


def _api(ledger: Ledger, timeout: int) -> kube.Api:
    """An adopted master's kubeconfig may name the very master that has died."""
    own = f"https://{layout.host_port(ledger['node']['ips'][0], layout.API_PORT)}"
    return kube.Api(server=own if ledger.get("adopted") else None, patience=timeout)


def drain_nodes(host: Host, request: calls.Drain) -> calls.Drained:
    emptied = drain.drain(host, _api(host.ledger, request["timeout"]), request)
    return {"actions": host.actions, "emptied": emptied}


def read_standing(request: calls.Leave) -> dict[str, calls.Standing]:
    api, peers = _api(read_ledger(), request["timeout"]), set[str]()
    # Someone else's etcd has no address here, and no member on these hosts.
    if request["etcd"]:
        client = etcd.Etcd(request["etcd"])
        wait_for("etcd's list of members", lambda: peers.update(client.peer_urls()), request["timeout"])

    def standing(name: str, ip: str) -> calls.Standing:
        node = api.get(f"{kube.NODES}/{name}")
        return {
            "is_member": etcd_members.peer_url(ip) in peers,
            "is_ready": bool(node and k8s.is_ready(node)),
            "is_cordoned": bool(node and node["spec"].get("unschedulable")),
            "pods": drain.pods_to_evict(api, name),
        }

    return {name: standing(name, ip) for name, ip in request["nodes"].items()}


def leave_etcd(host: Host, request: calls.Leave) -> None:
    for name, ip in request["nodes"].items():
        etcd.Etcd(request["etcd"]).remove_all([ip], request["timeout"])
        host.did("remove etcd member", name)


def delete_nodes(host: Host, request: calls.Leave) -> None:
    for name in request["nodes"]:
        _api(host.ledger, request["timeout"]).forget_node(name)
        host.did("delete node", name)


if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.DRAIN, drain_nodes),
        entry.answers(calls.READ_STANDING, read_standing),
        entry.changes(calls.LEAVE_ETCD, leave_etcd),
        entry.changes(calls.DELETE_NODES, delete_nodes),
    )
