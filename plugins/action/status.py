# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import json
from pathlib import Path

from ..module_utils.host import disk
from ..plugin_utils.controller import sourcing
from ..plugin_utils.operations import status, table
from ..plugin_utils.planning import status_table
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        inputs = self.inputs()
        inputs = sourcing.with_network_settled(inputs)
        spec, artifacts = inputs.spec, inputs.artifacts
        observed = inputs.with_etcd_settled().observed.as_recorded().everyone
        drift = table.SITE.plan(inputs) if artifacts and observed.joined_masters else None
        balancers = [host for host in spec.roster.load_balancers if host in inputs.unreachable]
        report = status.report(observed, drift, self.store.get(run_store.ARTIFACT_PROBLEMS) or (), balancers, self.now)
        if spec.common.status_file and not self.checking:
            path = Path(spec.common.status_file).expanduser().resolve()
            disk.write(str(path), json.dumps(report, indent=1) + "\n", 0o644)
        for note in status.quota_warnings(observed):
            self.warn(note)
        return {"report": report, "summary": status_table.lines(report, self.now)}
