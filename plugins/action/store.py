# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils import stored
from ..plugin_utils import cluster_wide
from ..plugin_utils.changes import Change
from ..plugin_utils.controller import addon_files
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.problems import refuse_if_any


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        return list(
            self.stored("draft").cluster_changes.get("addons" if self.arguments.get("addons") else "stored", ())
        )

    def carry_out(self) -> Result:
        supply, inputs = self.cluster.supply, cluster_wide.stored_inputs(self.target)
        parts = [change.subject for change in self.planned()]
        objects = {stored.NETWORK: cluster_wide.network_objects(supply.cni, supply.network)}
        if set(parts) & set(dict(supply.addons)):
            loaded, findings = addon_files.load(self.settings, supply.version)
            refuse_if_any(findings)
            objects |= loaded
        request = {
            "inputs": {name: inputs[name] for name in parts},
            "objects": {name: objects[name] for name in parts if name in objects},
            "upgrading": bool(self.cluster.new_version),
            "founding": self.cluster.founding,
            "timeout": self.settings.timeout,
        }
        return self.call("store", request)
