#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: store
short_description: Internal. Bring the cluster's stored configuration up to date
description:
  - kubeadm's and the kubelet's ConfigMaps, kube-proxy with a rolling restart, and the objects of the network and
    the cloud.
options:
  addons:
    description: Bring the add-ons up to date instead.
    type: bool
    default: false
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.shared import calls
from ..module_utils.shared.operations import addons
from ..module_utils.steps import entry, stored
from ..module_utils.steps.addons import applying, charts, pruning

if __name__ == "__main__":
    entry.serve(
        entry.changes(calls.STORE, stored.converge),
        entry.answers(calls.COMPARE, stored.compare),
        entry.answers(addons.READ, applying.read),
        entry.changes(addons.INSTALL, charts.install),
        entry.changes(addons.UNINSTALL, charts.uninstall),
        entry.changes(addons.SETTLE, applying.settle),
        entry.answers(addons.DATA_OWNERS, applying.read_data_owners),
        entry.answers(addons.LEAVING, pruning.would_leave),
        entry.changes(addons.PRUNE, pruning.prune),
    )
