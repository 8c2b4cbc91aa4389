# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.pki import authorities, certificates
from ..plugin_utils.planning import etcd_hosts, module_requests
from ..plugin_utils.tasks.planned import PlannedAction

_UPKEEP = {"compact": calls.COMPACT, "defragment": calls.DEFRAGMENT, "disarm": calls.DISARM}


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        # That step runs on the master, for the first host of etcd.
        return list(self.plan_of(self.inventory_host).changes.get(self.arguments["step"], ()))

    def is_needed(self) -> bool:
        # Compacting rewrites pages, which can take a nearly full etcd over its quota after the plan was made.
        return super().is_needed() or self.arguments["step"] == "disarm"

    def carry_out(self) -> calls.Done:
        if self.arguments["step"] == "ca":
            new = authorities.complete({}, self.settings, self.now)
            files = certificates.as_files({name: new[name] for name in etcd_hosts.CA_FILES})
            return self.call(calls.WRITE_ETCD_CA, [file.spec for file in files])
        if self.arguments["step"] == "member":
            self.require_gate(self.planned())
            return self.call(calls.CONVERGE_MEMBER, module_requests.member(self.context, self.plan, self.issue()))
        own = calls.OwnMember(ip=self.plan.node.ip, timeout=self.settings.timeout)
        if self.arguments["step"] in _UPKEEP:
            return self.call(_UPKEEP[self.arguments["step"]], own)
        self.require_gate(self.planned())
        request: calls.ReplaceMember = {**own, "etcd": self.cluster.etcd.addresses, "damaged": self.plan.blank_masters}
        return self.call(calls.REPLACE_MEMBER, request)
