# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict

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
        front, step = self.stored("draft").fronts[self.host], self.arguments["step"]
        if step == "system":
            return self.call("system", system.request(front.system, self.settings))
        return self.call("service", {"services": [asdict(front.services[step])], "timeout": self.settings.timeout})
