# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.node import system
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        balancer = self.stored(run_store.PLAN).balancers[self.host]
        return balancer.differences(self.stored(run_store.STATE, self.host)).get(self.arguments["step"], [])

    def carry_out(self) -> calls.Done:
        balancer, name = self.stored(run_store.PLAN).balancers[self.host], self.arguments["step"]
        if name == "system":
            return self.call(calls.PREPARE, [system.step(balancer.system, self.settings)])
        return self.call(calls.PREPARE, [balancer.services[name].step(self.settings.timeout)])
