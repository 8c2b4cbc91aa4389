# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls, layout
from ..module_utils.shared.state import HostState
from ..plugin_utils.controller import kubeconfig_file
from ..plugin_utils.planning import module_requests
from ..plugin_utils.planning.finishing import final_summary, kubelet_requests
from ..plugin_utils.settings import endpoint
from ..plugin_utils.tasks import journal, run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        journal.require_turns_before(self.store, ())
        plan = self.stored(run_store.PLAN)
        result = report(plan.cluster_changes["ready"], self.diffing) | {"ansible_facts": {"slipway": self._facts()}}
        if self.checking:
            return result | {"summary": final_summary.CHECK_MODE}
        new_nodes = [
            host_plan.node.name
            for host_plan in plan.hosts.values()
            if host_plan.node.is_node and not host_plan.state.joined
        ]
        requesting = kubelet_requests.names(plan.cluster_changes["ready"])
        reply = self.call(calls.READY, module_requests.ready(self.context, plan.marks, new_nodes, requesting))
        if requesting:
            self._approve(
                {own.node.name: own.state for own in plan.hosts.values() if own.node.name in requesting}, reply
            )
        if reply["unreached"]:
            self.warn(kubelet_requests.of_unreached(reply["unreached"]))
        self.store.put(run_store.READINESS, reply)
        summary = final_summary.summary(self.context, reply)
        return result | {"changed": bool(reply["actions"]), "actions": reply["actions"], "summary": summary}

    def _facts(self) -> Result:
        settings = self.context.settings
        return {
            "cluster_name": settings.cluster_name,
            "version": str(self.cluster.artifacts.version),
            "endpoint": endpoint.for_clients(settings, self.context.node.ip),
            "ca": self.ca,
            "kubeconfig": settings.kubeconfig_file and str(kubeconfig_file.path_of(settings.kubeconfig_file)),
            "master": self.host,
            "master_kubeconfig": layout.ADMIN_CONF,
        }

    def _approve(self, states: dict[str, HostState], reply: calls.Readiness) -> None:
        timeout = self.settings.timeout
        pending = self.call(calls.WAIT_FOR_REQUESTS, module_requests.nodes(self.cluster, list(states), timeout))
        genuine = {name: kubelet_requests.genuine(name, state, pending) for name, state in states.items()}
        requests = [request for listed in genuine.values() for request in listed]
        reply["unreached"] |= self.call(
            calls.APPROVE, calls.Approval(requests=requests, nodes=list(states), timeout=timeout)
        )
        reply["actions"] += (str(kubelet_requests.change(name)) for name in states if genuine[name])
