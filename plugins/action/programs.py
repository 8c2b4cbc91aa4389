# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict

from ..plugin_utils import software, supply
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    concern = "programs"

    def carry_out(self) -> Result:
        programs = [
            {**asdict(supply.PROGRAMS[each.name]), **asdict(each), "source": self.send(each.path, each.name)}
            for each in software.missing_programs(self.target)
        ]
        return self.call("programs", {"programs": programs})
