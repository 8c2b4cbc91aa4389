# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result


class ActionModule(Action):
    def act(self) -> Result:
        probes, address = (
            self.store.get(run_store.PROBES, self.host),
            self.store.get(run_store.UNCLAIMED_ADDRESS, self.host),
        )
        problems = self.call(calls.PROBE, probes) if probes else []
        if address and (holder := self.call(calls.PROBE_ADDRESS, address)):
            problems.append(
                f"cannot float the address {address}, for the machine with the MAC address {holder} already answers for"
                " it. Choose a free one."
            )
        if problems:
            self.store.put(run_store.BLOCKED, problems, self.host)
        return {}
