# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict

from ..plugin_utils import software
from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        return self.plan.changes.get(self.arguments["name"], [])

    def carry_out(self) -> Result:
        service = software.SERVICES[self.arguments["name"]](self.target)
        return self.call("service", {"service": service and asdict(service), "timeout": self.settings.timeout})
