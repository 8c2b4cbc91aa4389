#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: join
short_description: Found the cluster, or join it
description:
  - Issues a master's certificates, runs kubeadm, and waits for the node's components. It finishes what an
    interrupted run began.
options:
  secrets_in:
    description: The name of the registered result that holds the CA keys, or the join token.
    type: str
    required: true
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Found the cluster, or join it
  slipway.kubernetes.join:
    secrets_in: masters_authorities
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
"""

from ..module_utils import entry, joining
from ..module_utils.host import Host


def join(host: Host, request: entry.Request) -> None:
    if request["node"]["founder"]:
        joining.found(host, request)
    elif request["node"]["master"]:
        joining.join_master(host, request)
    else:
        joining.join_worker(host, request)


if __name__ == "__main__":
    entry.change(join)
