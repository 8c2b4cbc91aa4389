# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        # Where certificates had expired, nothing is left to protect.
        has_expired = "certificates" in self.plan.parts and self.plan.state.cluster is None
        guarded = self.plan.node.master and not has_expired
        if guarded and self.plan.restarts and not self.checking:
            request: calls.Gate = {
                "ip": self.plan.node.ip,
                "etcd": self.cluster.etcd.addresses,
                "stops_etcd": "etcd" in self.plan.restarts,
                "timeout": self.settings.timeout,
            }
            self.call(calls.GATE, request)
        return {}
