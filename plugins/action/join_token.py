# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import json

from ..module_utils.shared import calls, layout
from ..plugin_utils.kubeadm import profiles
from ..plugin_utils.planning import module_requests
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    @property
    def is_step_of_run(self) -> bool:
        """The token is also deleted after a join has failed."""
        return self.arguments["state"] == "present" or not self.store.has(run_store.FAILURE)

    def act(self) -> Result:
        if self.checking:
            return {}
        replaced, timeout = self.stored(run_store.PLAN).replaced, self.settings.timeout
        if self.arguments["state"] == "absent":
            self.call(calls.REVOKE_TOKENS, calls.Timed(timeout=timeout))
            return {}
        # With few forks, the last of many workers joins long after the first.
        rounds = -(-len(self.variables["ansible_play_batch"]) // int(self.variables.get("ansible_forks", 5)))
        lifetime = module_requests.token_lifetime(timeout) + 30 * rounds
        request = calls.JoinToken(replaced=replaced, lifetime=lifetime, timeout=timeout)
        # They sign the kubelets' serving certificates, here on the controller.
        signs = profiles.has_kubelet_certificates(self.context.settings)
        files = self.call(calls.READ_CREDENTIALS, layout.KUBERNETES_DIR)["authorities"] if signs else {}
        return {"token": self.call(calls.CREATE_TOKEN, request), "files": json.dumps(files)}
