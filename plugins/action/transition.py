# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.planning import module_requests
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.proving import ProvingAction


class ActionModule(ProvingAction):
    concern = "secrets"

    def act(self) -> Result:
        step, timeout = self.arguments["step"], self.settings.timeout
        if step == "rewrite":
            return super().act()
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

    def carry_out(self) -> calls.Done:
        return self.call(calls.REWRITE, self.rewrite_request(may_lack_key=True))
