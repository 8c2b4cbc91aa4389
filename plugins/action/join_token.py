# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import module_requests
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        if self.checking:
            return {}
        draft, timeout = self.stored("draft"), self.settings.timeout
        # With few forks, the last of many workers joins long after the first.
        rounds = -(-len(self.variables["ansible_play_batch"]) // int(self.variables.get("ansible_forks", 5)))
        lifetime = module_requests.token_lifetime(timeout) + 30 * rounds
        request = {
            "state": self.arguments["state"],
            "replaced": draft.replaced,
            "lifetime": lifetime,
            "timeout": timeout,
        }
        return self.call("join_token", request)
