# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import replace

from ..plugin_utils import software, software_steps
from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.problems import Refusal


class ActionModule(PlannedAction):
    def _concerns(self) -> list[str]:
        known = ("system", "programs", "images", *software.SERVICES)
        if unknown := [each for each in self.arguments["concerns"] if each not in known]:
            raise Refusal(f"concerns must be a list of {', '.join(known)}, and has {unknown[0]}.")
        return [each for each in self.arguments["concerns"] if self.plan.changes.get(each)]

    def planned(self) -> list[Change]:
        return [change for concern in self._concerns() for change in self.plan.changes[concern]]

    def carry_out(self) -> Result:
        concerns = self._concerns()
        steps = [software_steps.step(each, self.target, self.plan.changes[each], self.send) for each in concerns]
        reply = self.call("prepare", {"steps": steps})
        if "programs" in concerns:
            # Online, this is where the later tasks learn the names of kubeadm's images.
            state = replace(self.target.state, programs=reply["programs"], kubeadm_images=reply["kubeadm_images"])
            self.store.put(state, "state", self.host)
        return reply
