# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.tasks.planned import PlannedAction

_UPKEEP = {"compact": calls.COMPACT, "defragment": calls.DEFRAGMENT, "disarm": calls.DISARM}


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        return list(self.plan.changes.get(self.arguments["step"], ()))

    def carry_out(self) -> calls.Done:
        own = calls.OwnMember(ip=self.plan.node.ip, timeout=self.settings.timeout)
        if self.arguments["step"] in _UPKEEP:
            return self.call(_UPKEEP[self.arguments["step"]], own)
        self.require_gate(self.planned())
        request: calls.ReplaceMember = {**own, "etcd": self.cluster.etcd.addresses, "damaged": self.plan.blank_masters}
        return self.call(calls.REPLACE_MEMBER, request)
