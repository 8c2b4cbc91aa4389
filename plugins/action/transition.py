# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls, layout
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.pki import encryption
from ..plugin_utils.planning import module_requests
from ..plugin_utils.planning.grounds.transition import Ground, obstacles
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    concern = "secrets"

    def act(self) -> Result:
        step, timeout = self.arguments["step"], self.settings.timeout
        if step == "rewrite":
            return super().act()
        if step == "show":
            return self.show()
        if step == "prove" and not self.checking:
            self._prove(Ground(str(self.variables["transition_ground"])))
        if step == "reach" and self.plan.changing.get("endpoints") and not self.checking:
            # A master that is down gets its turn later, and the balancers pass it over.
            states = [self.store.get(run_store.STATE, host) for host in self.stored(run_store.SPEC).roster.masters]
            masters = [state.record.ips[0] for state in states if state and state.record and state.cluster]
            if masters:
                self.call(
                    calls.REACH_ENDPOINT, calls.Reach(endpoint=self.context.endpoint, masters=masters, timeout=timeout)
                )
        if step == "network" and self.cluster.left_endpoints and not self.checking:
            names = list(self.stored(run_store.PLAN).marks)
            self.call(calls.WAIT_FOR_NETWORK, module_requests.nodes(self.cluster, names, timeout))
        return {}

    def _prove(self, ground: Ground) -> None:
        expected = self.stored(run_store.PLAN).proofs[ground]
        shown = self.shown(list(expected))
        reasons = [f"- {host}: {why}" for host in shown for why in obstacles(ground, shown[host], expected[host])]
        if reasons:
            raise Refusal(
                "The change goes no further, for the next turn would cut these off. Run this again.", *reasons
            )
        if ground is Ground.KEY_IS_UNUSED and any(layout.ENCRYPTION in state.authorities for state in shown.values()):
            self.call(calls.ENSURE_REWRITTEN, self._rewrite())
        self.store.put(run_store.IS_PROVEN, True, ground.value)

    def carry_out(self) -> calls.Done:
        return self.call(calls.REWRITE, self._rewrite())

    def _rewrite(self) -> calls.Rewrite:
        key = self.call(calls.READ_FILE, f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}")
        # A master that has already lost the key writes in the clear.
        text = key or encryption.ordered(encryption.new(), writes=False)
        return module_requests.rewrite(text, self.settings)
