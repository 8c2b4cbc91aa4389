# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls, layout
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.planning.grounds.turns import Ground, obstacles
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.proving import ProvingAction


class ActionModule(ProvingAction):
    def act(self) -> Result:
        if self.arguments["step"] == "show":
            return self.show()
        if not self.checking:
            self._prove(Ground(self.arguments["name"]))
        return {}

    def _prove(self, ground: Ground) -> None:
        expected = self.stored(run_store.PLAN).proofs[ground]
        shown = self.shown(list(expected))
        reasons = [f"- {host}: {why}" for host in shown for why in obstacles(ground, shown[host], expected[host])]
        if reasons:
            raise Refusal("The run goes no further, for these hosts have missed a turn. Run it again.", *reasons)
        if ground is Ground.KEY_IS_UNUSED and any(layout.ENCRYPTION in state.authorities for state in shown.values()):
            self.call(calls.ENSURE_REWRITTEN, self.rewrite_request(may_lack_key=True))
        self.store.put(run_store.IS_PROVEN, True, ground.value)
