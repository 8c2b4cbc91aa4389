# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.planning import module_requests
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.planned import PlannedAction

_VERBS = {"drain": "drain", "leave": "remove etcd member", "delete": "delete node"}


class ActionModule(PlannedAction):
    def _nodes(self) -> dict[str, str]:
        removal = self.stored(run_store.REMOVAL)
        registered = [node for node in removal.leaving_nodes if node.has_node]
        return {node.name: node.ip for node in (removal.members if self.arguments["step"] == "leave" else registered)}

    def planned(self) -> list[Change]:
        return [Change(_VERBS[self.arguments["step"]], name) for name in self._nodes()]

    def carry_out(self) -> calls.Done:
        if self.arguments["step"] == "drain":
            return self.call(calls.DRAIN, module_requests.drain(list(self._nodes()), self.settings))
        call = calls.LEAVE_ETCD if self.arguments["step"] == "leave" else calls.DELETE_NODES
        return self.call(call, self.stored(run_store.REMOVAL).request(self._nodes(), self.settings.timeout))
