# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import module_requests
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    concern = "node"

    def carry_out(self) -> Result:
        return self.call(
            "reconfigure", module_requests.reconfigure(self.target, self.plan, self.ca_material(), self.now)
        )
