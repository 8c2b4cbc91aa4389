# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from dataclasses import replace

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.node import software, software_steps
from ..plugin_utils.planning import fixed_settings
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.delivery import DeliveryAction


class ActionModule(DeliveryAction):
    def _concerns(self) -> list[str]:
        known = ("system", "programs", "images", *software.SERVICES, "permissions", "settings")
        if unknown := [name for name in self.arguments["concerns"] if name not in known]:
            raise Refusal(f"concerns must be a list of {', '.join(known)}, and has {unknown[0]}.")
        return [name for name in self.arguments["concerns"] if self.plan.changes.get(name)]

    def planned(self) -> list[Change]:
        return [change for concern in self._concerns() for change in self.plan.changes[concern]]

    def act(self) -> Result:
        self.require_gate(self.planned())
        self.require_drain()
        return super().act()

    def _step(self, concern: str, sources: software_steps.Sources) -> calls.PrepareStep:
        context = self.context
        if concern == "settings":
            return {
                "kind": "settings",
                "fixed": fixed_settings.newly_chosen(context.state, context.settings, self.cluster.artifacts),
                "changing": self.plan.changing,
            }
        return software_steps.step(concern, context, self.plan.changes[concern], sources)

    def carry_out(self) -> calls.Done:
        concerns = self._concerns()
        # Its firewall must be open before other hosts come for files.
        if concerns[0] == "system" and concerns[1:] and self.context.state.firewall:
            opened = self._take(concerns[:1])["actions"]
            return {"actions": [*opened, *self._take(concerns[1:])["actions"]]}
        return self._take(concerns)

    def _take(self, concerns: list[str]) -> calls.Done:
        files = [
            file for name in concerns for file in software_steps.files(name, self.context, self.plan.changes[name])
        ]
        for deliver in (self.deliver, self.send_all):
            sources = deliver(files)
            reply = self.call(calls.PREPARE, [self._step(concern, sources) for concern in concerns])
            if not reply["unfetched"]:
                break
        if "programs" in concerns:
            # Online, this is where the later tasks learn the names of kubeadm's images.
            state = replace(self.context.state, binaries=reply["binaries"], kubeadm_images=reply["kubeadm_images"])
            self.store.put(run_store.STATE, state, self.host)
        return reply
