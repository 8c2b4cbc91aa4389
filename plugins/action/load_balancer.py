# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import system
from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.load_balancers import Front


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        front: Front = self.stored("draft").fronts[self.host]
        return front.differences(self.stored("state", self.host)).get(self.arguments["step"], [])

    def carry_out(self) -> Result:
        front, name = self.stored("draft").fronts[self.host], self.arguments["step"]
        if name == "system":
            return self.call("prepare", {"steps": [system.step(front.system, self.settings)]})
        return self.call("prepare", {"steps": [front.services[name].step(self.settings.timeout)]})
