# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls, layout
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import Refusal, some
from ..plugin_utils.model.stages import Stage
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.departure_action import DepartureAction


class ActionModule(DepartureAction):
    def act(self) -> Result:
        removal, only_api = self.stored(run_store.REMOVAL), bool(self.arguments.get("only_api"))
        if self.host not in removal.stages.get(Stage.LEAVING, ()):
            raise Refusal(f"{self.host} is not among the hosts that the plan takes away.")
        if only_api:
            self.require_passed_gate()
        # A reset of the whole cluster has no such nodes, and nobody to ask.
        for node in removal.leaving_nodes:
            if node.host == self.host and not self.checking:
                self.require_ground(node, may_be_member=only_api)
        call = calls.STOP_API if only_api else calls.TEAR_DOWN
        request = calls.TearDown(
            check=self.checking, deletes_backups=removal.deletes_backups, timeout=self.settings.timeout
        )
        reply = self.call(call, request)
        for mount in reply["spared"]:
            self.warn(f"{self.host}: {mount} is still mounted, so it and its data were left in place.")
        if namespaces := reply["namespaces"]:
            self.warn(f"{self.host}: {layout.CONTAINERD_DATA} stays, for it also holds {some(namespaces)}.")
        if killed := reply["pods"]:
            self.warn(f"{self.host}: its runtime could not remove these pods, which were killed: {some(killed)}.")
        return report((Change(*action.split(" ", 1)) for action in dict.fromkeys(reply["actions"])), self.diffing)
