# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.operations import table
from ..plugin_utils.operations.remove_node import Removal
from ..plugin_utils.tasks import journal, run_store
from ..plugin_utils.tasks.adapter import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        inputs = self.inputs()
        plan = table.named(self.arguments["operation"]).plan(inputs)
        if not isinstance(plan, Removal):
            raise Refusal(f"The operation {self.arguments['operation']} removes nothing. Use the role plan.")
        self.judge([*inputs.spec.findings, *plan.findings])
        self.store.put(run_store.REMOVAL, plan)
        self.store.put(run_store.BACKENDS, plan.etcd.masters)
        self.store.put(run_store.PEERS, plan.peers)
        self.store.put(run_store.STAGES, plan.stages)
        self.store.put(run_store.PLAN, plan)
        if not self.checking:
            journal.begin(self.store)
        return {"summary": list(plan.summary), "farewell": list(plan.final_lines)}
