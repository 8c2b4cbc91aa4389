#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: teardown
short_description: Internal. Take Slipway's part off a host
description:
  - Removes what the host's ledger lists. It never deletes below a mount, and leaves the firewall's policies and the
    user's rules.
options:
  only_api:
    description: Only stop the control plane, but for etcd.
    type: bool
    default: false
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.host.ledger import Host, read_ledger, wait_for_other_runs
from ..module_utils.shared import calls
from ..module_utils.steps import entry, teardown


def stop_api(request: calls.TearDown) -> calls.TornDown:
    actions = [*(f"remove {path}" for path in teardown.serving_manifests()), "stop kube-apiserver"]
    if not request["check"]:
        wait_for_other_runs(exclusive=True)
        teardown.stop_serving(request["timeout"])
    return {"actions": actions, "spared": [], "pods": [], "namespaces": []}


def tear_down(request: calls.TearDown) -> calls.TornDown:
    if request["check"]:
        steps = teardown.steps(read_ledger(), deletes_backups=request["deletes_backups"])
        actions = [f"{verb} {subject}" for verb, subject, _ in steps]
        return {"actions": actions, "spared": [], "pods": [], "namespaces": []}
    return teardown.tear_down(Host(), deletes_backups=request["deletes_backups"])


if __name__ == "__main__":
    entry.serve(entry.answers_once(calls.STOP_API, stop_api), entry.answers_once(calls.TEAR_DOWN, tear_down))
