# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        step, stops_etcd = self.arguments.get("step", "before"), bool(self.arguments.get("stops_etcd"))
        if step == "removal":
            self._removal()
        elif self.plan.is_behind_gate and (self.plan.restarts or stops_etcd):
            self._before(stops_etcd) if step == "before" else self._after()
        return {}

    def _before(self, stops_etcd: bool) -> None:
        if len(self.variables["ansible_play_batch"]) > 1:
            raise Refusal(f"{self.host}: masters pass the gate one at a time. Give this play serial: 1.")
        request: calls.Gate = {
            "ip": self.plan.node.ip,
            "etcd": self.cluster.etcd.addresses,
            # A kubelet of another version may start every static pod anew.
            "stops_etcd": stops_etcd or "etcd" in self.plan.restarts or bool(self.cluster.new_version),
            "timeout": self.settings.timeout,
        }
        if not self.checking:
            self.call(calls.GATE, request)
        self.store.put(run_store.HAS_PASSED_GATE, True, self.host)

    def _after(self) -> None:
        self.store.remove(run_store.HAS_PASSED_GATE, self.host)
        # One that was down may stay so until the next is repaired too.
        if self.plan.state.cluster and not self.checking:
            self.call(calls.WAIT_FOR_HEALTH, calls.OwnMember(ip=self.plan.node.ip, timeout=self.settings.timeout))

    def _removal(self) -> None:
        removal = self.stored(run_store.REMOVAL)
        leaving = {node.name: node.ip for node in removal.members}
        if leaving and not self.checking:
            request = calls.Leave(nodes=leaving, etcd=removal.etcd.addresses, timeout=self.settings.timeout)
            self.call(calls.GATE_REMOVAL, request)
