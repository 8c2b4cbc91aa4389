# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import json

from cryptography.fernet import Fernet

from ..module_utils.shared import calls, layout
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        plan = self.plan_of(self.inventory_host)
        needed = not self.checking and (plan.work.needs_keys or (plan.node.master and plan.joins_as))
        files = self.call(calls.READ_CREDENTIALS, layout.KUBERNETES_DIR)["authorities"] if needed else {}
        # `pki` seals with this key what it hands to `join`, so that its own task, and its errors, need not be hidden.
        return {"files": json.dumps(files), "key": Fernet.generate_key().decode()}
