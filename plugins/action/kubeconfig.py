# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import re

from ..module_utils.host import disk
from ..module_utils.shared import calls, layout
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.files import File
from ..plugin_utils.controller import kubeconfig_file
from ..plugin_utils.settings import endpoint
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        if not self.settings.kubeconfig_file:
            return {}
        admin = self.call(calls.READ_FILE, layout.ADMIN_CONF) or ""
        server = endpoint.for_clients(self.context.settings, self.context.node.ip)
        content = re.sub(r"(?m)^( *server: ).*", lambda line: line[1] + server, admin)
        # With no cluster yet, a check has nothing to read.
        path = self.settings.kubeconfig_file
        file = kubeconfig_file.updated(path, content) if admin else File(str(kubeconfig_file.path_of(path)), "", 0o600)
        own = self.store.get(run_store.HOST_PLAN, self.host)
        if self.checking and own and layout.ADMIN_CONF in (change.subject for change in own.all_changes):
            file = File(str(kubeconfig_file.path_of(path)), "", 0o600)
        if file is None:
            return report([], self.diffing)
        if not self.checking:
            disk.write(file.path, file.content, file.mode)
        return report([Change("write", file.path)], self.diffing)
