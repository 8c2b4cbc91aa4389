# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.planning import module_requests
from ..plugin_utils.planning.finishing import final_summary, traffic_check
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        if self.checking:
            return {"summary": final_summary.CHECK_MODE}
        readiness = self.stored(run_store.READINESS)
        targets = readiness["targets"]
        if self.arguments["step"] == "judge":
            proof = self._verify(targets) if targets else traffic_check.NOT_CHECKED
            return {"summary": final_summary.summary(self.context, readiness, proof)}
        if targets:
            reply = self.call(calls.TRY_TRAFFIC, traffic_check.request(self.context, targets))
            self.store.put(run_store.TRIAL, traffic_check.trial(self.context.node.name, targets, reply), self.host)
        return {}

    def _verify(self, targets: calls.TrafficTargets) -> traffic_check.Outcome:
        nodes = self.stored(run_store.PLAN).nodes
        request = module_requests.nodes(self.cluster, (), self.settings.timeout)
        trials = [trial for host in nodes if (trial := self.store.get(run_store.TRIAL, host))]
        hosts = {node.name: host for host, node in nodes.items()}
        if traffic_check.failures(self.context, trials, targets, hosts):
            tried, targets = targets, self.call(calls.TRAFFIC_TARGETS, request)
            trials = traffic_check.still_valid(trials, tried, targets)
            if lines := traffic_check.failures(self.context, trials, targets, hosts):
                raise Refusal(*lines)
        if targets["has_pods"]:
            self.call(calls.REMOVE_PROBE_PODS, request)
        return traffic_check.outcome(trials, targets)
