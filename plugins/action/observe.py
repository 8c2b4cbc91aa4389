# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import re
import time

from ansible.errors import AnsibleError

from ..module_utils.shared import calls, state
from ..module_utils.shared.errors import HostError
from ..plugin_utils.operations import table
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result, Unreachable


def _reason(error: str) -> str:
    if re.search(r"future feature annotations|requires Python 3\.\d+ or newer|requires a minimum of Python", error):
        return "its Python is too old; install Python 3.9 or later, and name it in ansible_python_interpreter"
    return error[:400]


class ActionModule(Action):
    def act(self) -> Result:
        try:
            observed = self.call(calls.OBSERVE, list(table.named(self.stored(run_store.OPERATION)).observes))
        except (Unreachable, HostError, AnsibleError) as error:
            # Whether this stops the run is for the plan to say.
            self.store.put(run_store.UNREACHABLE, _reason(" ".join(str(error).split())), self.host)
            return {"msg": "Unreachable."}
        self.store.put(run_store.STATE, state.from_observation(observed, self.called_at, time.time()), self.host)
        return {}
