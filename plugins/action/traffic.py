# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..plugin_utils import farewell, traffic_proof
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.problems import Refusal


class ActionModule(PlannedAction):
    def act(self) -> Result:
        if self.checking:
            return {"summary": farewell.OF_A_CHECK}
        closing = self.stored("closing")
        targets = closing.get("targets")
        if self.arguments["step"] == "judge":
            proof = self._judge(targets) if targets else traffic_proof.NO_PROOF
            return {"summary": farewell.summary(self.target, closing, proof)}
        if targets:
            reply = self.call("traffic", {"step": "try", **traffic_proof.request(self.target, targets)})
            self.store.put(traffic_proof.trial(self.target.node.name, targets, reply), "trial", self.host)
        return {}

    def _judge(self, targets: dict[str, Any]) -> traffic_proof.Proof:
        nodes = self.stored("draft").nodes
        trials = [trial for host in nodes if (trial := self.store.get("trial", host))]
        hosts = {node.name: host for host, node in nodes.items()}
        if traffic_proof.failures(self.target, trials, targets, hosts):
            tried, targets = targets, self._ask("targets")
            trials = traffic_proof.still_valid(trials, tried, targets)
            if lines := traffic_proof.failures(self.target, trials, targets, hosts):
                raise Refusal(*lines)
        if targets["has_pods"]:
            self._ask("remove_pods")
        return traffic_proof.outcome(trials, targets)

    def _ask(self, step: str) -> Result:
        return self.call("traffic", {"step": step, "cni": self.cluster.supply.cni, "timeout": self.settings.timeout})
