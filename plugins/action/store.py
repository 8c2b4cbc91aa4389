# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import cluster_wide, cni
from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        return list(self.stored("draft").cluster_changes["stored"])

    def carry_out(self) -> Result:
        parts = {change.subject for change in self.planned()}
        request = {
            "inputs": {
                name: inputs for name, inputs in cluster_wide.stored_inputs(self.target).items() if name in parts
            },
            "network": cni.objects(self.cluster.supply.cni, self.cluster.supply.network),
            "founding": self.cluster.founding,
            "timeout": self.settings.timeout,
        }
        return self.call("store", request)
