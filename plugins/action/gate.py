# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls, layout
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        step, stops_etcd = self.arguments.get("step", "before"), bool(self.arguments.get("stops_etcd"))
        if step == "removal":
            self._removal()
            return {}
        plan = self.plan
        may_stop_member = stops_etcd and plan.state.has_member_service and not plan.skips_gate
        if may_stop_member or (plan.is_behind_gate and (plan.restarts or stops_etcd)):
            self._before(stops_etcd) if step == "before" else self._after(stops_etcd)
        return {}

    def _stops(self, stops_etcd: bool) -> tuple[bool, bool]:
        """Whether the host's member of etcd may stop, and whether its API server may."""
        plan, restarts = self.plan, set(self.plan.restarts)
        if self.cluster.etcd.apart is None:
            # A kubelet of another version may start every static pod anew.
            return stops_etcd or "etcd" in restarts or bool(self.cluster.new_version), True
        member = plan.state.has_member_service and (stops_etcd or layout.ETCD_UNIT in restarts)
        return member, plan.node.master and plan.state.joined and restarts != {layout.ETCD_UNIT}

    def _before(self, stops_etcd: bool) -> None:
        if len(self.variables["ansible_play_batch"]) > 1:
            raise Refusal(f"{self.host}: masters pass the gate one at a time. Give this play serial: 1.")
        member, api = self._stops(stops_etcd)
        request: calls.Gate = {
            "ip": self.plan.node.ip,
            "etcd": self.cluster.etcd.addresses,
            "masters": self.cluster.etcd.masters_apart,
            "stops_etcd": member,
            "stops_api": api,
            "timeout": self.settings.timeout,
        }
        if not self.checking:
            self.call(calls.GATE, request)
        self.store.put(run_store.HAS_PASSED_GATE, True, self.host)

    def _after(self, stops_etcd: bool) -> None:
        self.store.remove(run_store.HAS_PASSED_GATE, self.host)
        state, (member, api) = self.plan.state, self._stops(stops_etcd)
        # One that was down may stay so until the next is repaired too.
        of_api = api and bool(state.cluster)
        of_service = member and state.has_member_service and bool(state.etcd.get("has_leader"))
        if (of_api or of_service) and not self.checking:
            ip, timeout = self.plan.node.ip, self.settings.timeout
            self.call(calls.WAIT_FOR_HEALTH, calls.Health(ip=ip, of_api=of_api, of_service=of_service, timeout=timeout))

    def _removal(self) -> None:
        removal = self.stored(run_store.REMOVAL)
        leaving = {node.name: node.ip for node in (*removal.members, *removal.masters)}
        if leaving and not self.checking:
            self.call(calls.GATE_REMOVAL, removal.request(leaving, self.settings.timeout))
        for host in filter(None, (node.host for node in removal.masters)):
            self.store.put(run_store.HAS_PASSED_GATE, True, host)
