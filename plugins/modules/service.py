#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: service
short_description: Bring a node's services to their wanted state
description:
  - Writes the files of each in turn, and restarts or reloads it only if they changed. If it then fails, its old
    files are put back, and the rest are left alone.
options:
  name:
    description: Which services, in order.
    type: list
    elements: str
    required: true
    choices: [runtime, balancer, ipvs, network, kubelet, registry, timers]
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Run containerd
  slipway.kubernetes.service:
    name: runtime
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
"""

from ..module_utils import entry, layout, registry_store, units
from ..module_utils.host import Host


def converge(host: Host, request: entry.Request) -> None:
    for service in request["services"]:
        for file in service["files"]:
            if file["path"] == layout.REGISTRY_PASSWORD:
                registry_store.write_htpasswd(host, file["content"])
        units.converge(host, service, request["timeout"])


if __name__ == "__main__":
    entry.change(converge)
