# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils import layout
from ..plugin_utils import api_server, authorities, module_requests
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    concern = "node"

    def carry_out(self) -> Result:
        shared = self.ca_material()
        if self.plan.verb == "found":
            key = {layout.ENCRYPTION: shared.get(layout.ENCRYPTION) or api_server.new_encryption()}
            shared = authorities.complete(shared, self.settings, self.now) | key
            self.store.put(shared["pki/ca.crt"], "ca")
        ca = self.store.get("ca") or self.stored("state", self.cluster.keeper).ca
        token = None if self.plan.node.master else self.secrets()["token"]
        return self.call("join", {**module_requests.join(self.target, self.plan, shared, ca, self.now), "token": token})
