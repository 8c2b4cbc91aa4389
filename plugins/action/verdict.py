# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..plugin_utils.base.problems import Finding
from ..plugin_utils.planning import plan_summary, split_key
from ..plugin_utils.tasks import journal, run_store, screen
from ..plugin_utils.tasks.adapter import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        plan = self.stored(run_store.PLAN)
        blocked = [
            Finding(host, f"it {text}")
            for host in dict.fromkeys([*plan.probes, *plan.balancer_changes, *plan.hosts])
            for text in self.store.get(run_store.BLOCKED, host) or ()
        ]
        self.judge([*plan.findings, *blocked])
        for host, host_plan in plan.hosts.items():
            self.store.put(run_store.HOST_PLAN, host_plan, host)
            # What the plan knows, and the host could not.
            if host_plan.state.member_damage or host_plan.state.is_promoted or split_key.PART in host_plan.parts:
                self.store.put(run_store.STATE, host_plan.state, host)
        for host, node in plan.nodes.items():
            self.store.put(run_store.NODE, node, host)
        if plan.cluster:
            self.store.put(run_store.CLUSTER, plan.cluster)
            self.store.put(run_store.BACKENDS, plan.cluster.backends)
            self.store.put(run_store.PEERS, plan.cluster.peers)
        self.store.put(run_store.STAGES, plan.stages)
        if self.store.get(run_store.TO_LOCK) and not self.checking:
            journal.begin(self.store)
        lines = plan_summary.summary(plan)
        return screen.report(lines) if self.arguments.get("show") else {"summary": lines}
