# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import re
import time

from ansible.errors import AnsibleError

from ..plugin_utils import state
from ..plugin_utils.controller.adapter import Action, HostFailure, Result, Unreachable


def _reason(error: str) -> str:
    if re.search(r"future feature annotations|requires Python 3\.\d+ or newer|requires a minimum of Python", error):
        return "its Python is too old; install Python 3.9 or later, and name it in ansible_python_interpreter"
    return error[:400]


class ActionModule(Action):
    def act(self) -> Result:
        try:
            observed = self.call("observe", {"operation": self.store.get("operation")})
        except (Unreachable, HostFailure, AnsibleError) as error:
            # Whether this stops the run is for the plan to say.
            self.store.put(_reason(" ".join(str(error).split())), "silent", self.host)
            return {"msg": "No answer."}
        self.store.put(state.from_observation(observed, self.called_at, time.time()), "state", self.host)
        return {}
