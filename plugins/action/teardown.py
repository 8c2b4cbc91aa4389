# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result, report
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.problems import Refusal, some


class ActionModule(PlannedAction):
    def act(self) -> Result:
        if self.host not in self.stored("removal").stages["leaving"]:
            raise Refusal(f"{self.host} is not among the hosts that the plan takes away.")
        request = {
            "only_api": self.arguments.get("only_api", False),
            "check": self.checking,
            "timeout": self.settings.timeout,
        }
        reply = self.call("teardown", request)
        for mount in reply["spared"]:
            self.warn(f"{self.host}: {mount} is still mounted, so it and its data were left in place.")
        if stayed := reply.get("pods"):
            self.warn(f"{self.host}: its runtime could not remove these pods, which were killed: {some(stayed)}.")
        return report((Change(*action.split(" ", 1)) for action in dict.fromkeys(reply["actions"])), self.diffing)
