# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import json
from pathlib import Path

from ansible.errors import AnsibleError

from ..module_utils.host import disk
from ..module_utils.shared.errors import HostError
from ..module_utils.shared.operations.compliance import GATHER
from ..plugin_utils.compliance import controls, report
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result
from ..plugin_utils.tasks.reconnection import Unreachable


class ActionModule(Action):
    def act(self) -> Result:
        return self._gather() if self.arguments["step"] == "gather" else self._report()

    def _gather(self) -> Result:
        try:
            self.store.put(run_store.EVIDENCE, self.call(GATHER, controls.WANTED), self.host)
        except (Unreachable, HostError, AnsibleError) as error:
            self.warn(f"{self.host} cannot be read, and fails each of its controls: {error}")
        return {}

    def _report(self) -> Result:
        spec = self.stored(run_store.SPEC)
        seen = {host: own for host in spec.roster.hosts_and_etcd if (own := self.store.get(run_store.EVIDENCE, host))}
        made = report.make(spec, seen, self.now)
        if spec.common.compliance_file and not self.checking:
            path = Path(spec.common.compliance_file).expanduser().resolve()
            disk.write(str(path), json.dumps(made, indent=1) + "\n", 0o644)
        return {"report": made, "summary": report.lines(made), "failures": report.failures(made)}
