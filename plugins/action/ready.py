# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import farewell, module_requests
from ..plugin_utils.controller.adapter import Result, report
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        draft = self.stored("draft")
        result = report(draft.cluster_changes["ready"], self.diffing)
        if self.checking:
            return result | {"summary": farewell.OF_A_CHECK}
        newcomers = [each.node.name for each in draft.hosts.values() if not each.state.joined]
        reply = self.call("ready", module_requests.closing(self.target, draft.marks, newcomers))
        self.store.put(reply, "closing")
        return result | {
            "changed": bool(reply["actions"]),
            "actions": reply["actions"],
            "summary": farewell.summary(self.target, reply),
        }
