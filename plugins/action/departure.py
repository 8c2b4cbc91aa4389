# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from collections.abc import Sequence

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.operations.remove_node import LeavingNode
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.departure_action import DepartureAction

_VERBS = {"drain": "drain", "leave": "remove etcd member", "delete": "delete node"}


class ActionModule(DepartureAction):
    def act(self) -> Result:
        if self.arguments["step"] != "ask":
            return super().act()
        if not self.checking:
            self._ask(self.stored(run_store.REMOVAL).leaving_nodes)
        return {}

    def _nodes(self) -> list[LeavingNode]:
        removal = self.stored(run_store.REMOVAL)
        if self.arguments["step"] == "leave":
            return removal.members
        return [node for node in removal.leaving_nodes if node.has_node]

    def _request(self, nodes: Sequence[LeavingNode]) -> calls.Leave:
        addresses = {node.name: node.ip for node in nodes}
        return self.stored(run_store.REMOVAL).request(addresses, self.settings.timeout)

    def _ask(self, nodes: Sequence[LeavingNode]) -> None:
        for name, standing in self.call(calls.READ_STANDING, self._request(nodes)).items():
            self.store.put(run_store.STANDING, standing, name)

    def planned(self) -> list[Change]:
        return [Change(_VERBS[self.arguments["step"]], node.name) for node in self._nodes()]

    def carry_out(self) -> calls.Done:
        step, nodes = self.arguments["step"], self._nodes()
        if step == "drain":
            return self.drain({node.name: node.host for node in nodes})
        self._ask(nodes)
        for node in nodes:
            self.require_ground(node, may_be_member=step == "leave")
        return self.call(calls.LEAVE_ETCD if step == "leave" else calls.DELETE_NODES, self._request(nodes))
