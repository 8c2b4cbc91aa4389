# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.removal import Leaver, Removal

_VERBS = {"drain": "drain", "leave": "remove etcd member", "delete": "delete node"}


class ActionModule(PlannedAction):
    def _leavers(self) -> list[Leaver]:
        removal: Removal = self.stored("removal")
        return (
            removal.members
            if self.arguments["step"] == "leave"
            else [each for each in removal.leavers if each.has_node]
        )

    def planned(self) -> list[Change]:
        return [Change(_VERBS[self.arguments["step"]], each.name) for each in self._leavers()]

    def carry_out(self) -> Result:
        step, settings = self.arguments["step"], self.settings
        request = {
            "step": step,
            "verb": _VERBS[step],
            "leavers": {each.name: each.ip for each in self._leavers()},
            "masters": self.stored("backends"),
            "timeout": settings.timeout,
            "drain_timeout": settings.drain_timeout,
            "force": settings.force_drain,
        }
        return self.call("departure", request)
