# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import pickle

from cryptography.fernet import Fernet

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.planning import module_requests
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def planned(self) -> list[Change]:
        return self.plan.changes["node"] if self.plan.joins_as else []

    def carry_out(self) -> calls.Done:
        """It takes what `kubeadm_config` and `pki` made. In a play without those tasks, it makes the same."""
        context, plan, secrets = self.context, self.plan, self.secrets()
        config = self.store.get(run_store.CONFIGURATION, self.host) or module_requests.configure(context, plan)
        sealed = self.store.get(run_store.SEALED_CERTIFICATES, self.host)
        issued = pickle.loads(Fernet(secrets["key"]).decrypt(sealed)) if sealed else self.issue()
        token = "" if plan.node.master else secrets["token"]
        return self.call(calls.JOIN, module_requests.join(context, plan, config, issued, self.ca, token))
