# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.planning import module_requests
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    concern = "node"

    def act(self) -> Result:
        self.require_proofs()
        return super().act()

    def carry_out(self) -> calls.Done:
        self.require_gate(self.planned())
        config = module_requests.configure(self.context, self.plan)
        return self.call(calls.RECONFIGURE, module_requests.reconfigure(self.context, self.plan, config, self.issue()))
