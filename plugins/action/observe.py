# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import time

from ansible.errors import AnsibleError

from ..module_utils.shared import calls, state
from ..module_utils.shared.errors import HostError
from ..plugin_utils.operations import table
from ..plugin_utils.settings import reader
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.lock_action import LockAction
from ..plugin_utils.tasks.reconnection import Unreachable


class ActionModule(LockAction):
    def act(self) -> Result:
        # A master that did not get the lock stays unknown, even if it would answer now.
        if self.store.get(run_store.UNREACHABLE, self.host):
            return {"msg": "Unreachable."}
        # A loop goes on after an item has failed.
        if self.store.get(run_store.IS_LOCKED_OUT):
            return {}
        details, claim = list(table.named(self.stored(run_store.OPERATION)).observes), self.claim()
        request = calls.Observe(details=details, sysctls=self._own_sysctls(), claim=claim)
        try:
            observed = self.call_without_lock(calls.OBSERVE, request)
            if claim:
                self.hold(claim, observed.get("holder"))
            if "holder" in observed:
                request["claim"] = None
                observed = self.call_without_lock(calls.OBSERVE, request)
        except (Unreachable, HostError, AnsibleError) as error:
            return self.note_unreachable(error)
        self.store.put(run_store.STATE, state.from_observation(observed, self.called_at, time.time()), self.host)
        return {}

    def _own_sysctls(self) -> list[str]:
        """Without reading every setting of each of a thousand hosts."""
        may_have = "slipway_sysctls" in self.variables or reader.HOST_SETTINGS in self.variables
        return list(self.settings.sysctls) if may_have else []
