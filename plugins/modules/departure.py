#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: departure
short_description: Take nodes out of the cluster
description:
  - Runs on a master that stays.
options:
  step:
    description: Drain them, take their members out of etcd, or delete their Node objects.
    type: str
    required: true
    choices: [drain, leave, delete]
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Drain the nodes
  slipway.kubernetes.departure:
    step: drain
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
"""

from ..module_utils import drain, entry, etcd, kube
from ..module_utils.host import Host


def depart(host: Host, request: entry.Request) -> None:
    api = kube.Api(patience=request["timeout"])
    if request["step"] == "drain":
        drain.drain(host, api, list(request["leavers"]), request["drain_timeout"], force=request["force"])
        return
    for name, ip in request["leavers"].items():
        if request["step"] == "leave":
            etcd.Etcd(request["masters"]).remove_all([ip], request["timeout"])
        else:
            api.forget_node(name)
        host.did(request["verb"], name)


if __name__ == "__main__":
    entry.change(depart)
