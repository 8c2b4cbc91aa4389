# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.planning import module_requests
from ..plugin_utils.planning.finishing import final_summary, traffic_check
from ..plugin_utils.tasks import journal, lock_keeper, run_store, screen
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        step = self.arguments["step"]
        if step == "try":
            return {} if self.checking else self._try()
        lines = final_summary.CHECK_MODE if self.checking else self._judge()
        if step == "judge":
            return {"summary": lines}
        journal.end(self.store)
        lock_keeper.release(self.store)
        return screen.report(lines)

    def _try(self) -> Result:
        if targets := self.stored(run_store.READINESS)["targets"]:
            reply = self.call(calls.TRY_TRAFFIC, traffic_check.request(self.context, targets))
            self.store.put(run_store.TRIAL, traffic_check.trial(self.context.node.name, targets, reply), self.host)
        return {}

    def _judge(self) -> list[str]:
        readiness, proof = self.stored(run_store.READINESS), self.store.get(run_store.OUTCOME)
        proof = proof or (self._verify(readiness["targets"]) if readiness["targets"] else traffic_check.NOT_CHECKED)
        self.store.put(run_store.OUTCOME, proof)
        return final_summary.summary(self.context, readiness, proof)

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
