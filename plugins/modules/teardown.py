#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: teardown
short_description: Take Slipway's part off a host
description:
  - Removes what the host's ledger lists. It never deletes below a mount, and leaves the firewall's policies and the
    user's rules.
options:
  only_api:
    description: Only stop the control plane, but for etcd.
    type: bool
    default: false
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Take Slipway's part off a host
  slipway.kubernetes.teardown:
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
"""

from typing import Any

from ..module_utils import entry, teardown
from ..module_utils.host import Host, read_ledger, wait_for_other_runs


def handle(request: entry.Request) -> dict[str, Any]:
    if request["only_api"]:
        if not request["check"]:
            wait_for_other_runs(exclusive=True)
            teardown.stop_serving(request["timeout"])
        return {"actions": ["stop kube-apiserver"], "spared": []}
    if request["check"]:
        return {"actions": [f"{verb} {subject}" for verb, subject, _ in teardown.steps(read_ledger())], "spared": []}
    host = Host()
    return {**teardown.tear_down(host), "actions": host.actions}


if __name__ == "__main__":
    entry.answer(handle)
