# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils.controller.adapter import Action, Result


class ActionModule(Action):
    def act(self) -> Result:
        if probes := self.store.get("probes", self.host):
            self.store.put(self.call("probe", {"probes": probes})["blocked"], "blocked", self.host)
        return {}
