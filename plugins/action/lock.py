# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ansible.errors import AnsibleError

from ..module_utils.shared import calls
from ..module_utils.shared.errors import HostError
from ..plugin_utils.tasks import journal, lock_keeper
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.lock_action import LockAction
from ..plugin_utils.tasks.reconnection import Unreachable


class ActionModule(LockAction):
    def act(self) -> Result:
        if self.arguments["state"] == "absent":
            journal.end(self.store)
            lock_keeper.release(self.store)
            return {}
        if not (claim := self.claim()):
            return {"skipped": True}
        try:
            self.hold(claim, self.call_alone(calls.CLAIM_LOCK, claim))
        except (Unreachable, HostError, AnsibleError) as error:
            return self.note_unreachable(error)
        return {}
