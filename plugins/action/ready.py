# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.planning import final_summary, module_requests
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        plan = self.stored(run_store.PLAN)
        result = report(plan.cluster_changes["ready"], self.diffing)
        if self.checking:
            return result | {"summary": final_summary.CHECK_MODE}
        new_nodes = [
            host_plan.node.name
            for host_plan in plan.hosts.values()
            if host_plan.node.is_node and not host_plan.state.joined
        ]
        reply = self.call(calls.READY, module_requests.ready(self.context, plan.marks, new_nodes))
        self.store.put(run_store.READINESS, reply)
        summary = final_summary.summary(self.context, reply)
        return result | {"changed": bool(reply["actions"]), "actions": reply["actions"], "summary": summary}
