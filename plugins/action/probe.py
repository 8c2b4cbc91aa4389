# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result


class ActionModule(Action):
    def act(self) -> Result:
        if probes := self.store.get(run_store.PROBES, self.host):
            self.store.put(run_store.BLOCKED, self.call(calls.PROBE, probes), self.host)
        return {}
