# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls, layout
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import refuse_if_any
from ..plugin_utils.controller import addon_files
from ..plugin_utils.planning import cluster_wide
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        concern = "addons" if self.arguments.get("addons") else "stored"
        return list(self.stored(run_store.PLAN).cluster_changes.get(concern, ()))

    def carry_out(self) -> calls.Done:
        artifacts, inputs = self.cluster.artifacts, cluster_wide.stored_inputs(self.context)
        parts = [change.subject for change in self.planned()]
        network = self.store.get(run_store.NETWORK_OBJECTS) or cluster_wide.network_objects(
            artifacts.cni, artifacts.network
        )
        objects = {layout.NETWORK_RECORD: network}
        if set(parts) & set(dict(artifacts.addons)):
            loaded, findings = addon_files.load(self.settings, artifacts.version)
            refuse_if_any(findings)
            objects |= loaded
        request: calls.Store = {
            "inputs": {name: inputs[name] for name in parts},
            "objects": {name: objects[name] for name in parts if name in objects},
            "upgrading": bool(self.cluster.new_version),
            "is_new_cluster": self.cluster.is_new_cluster,
            "timeout": self.settings.timeout,
        }
        return self.call(calls.STORE, request)
