# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from ..module_utils import disk
from ..plugin_utils import fixed_settings, identity, membership, plan, status, status_table
from ..plugin_utils.controller import sourcing
from ..plugin_utils.controller.adapter import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        spec, supply = self.store.get("spec")
        spec = replace(spec, settings=self.with_secrets(spec.settings))
        states, silent = self.store.observations(spec)
        spec, supply = sourcing.as_founded(spec, supply, fixed_settings.recorded(states))
        survey = replace(membership.survey(spec, states, silent)[0], nodes=identity.as_recorded(spec, states))
        drift = plan.make(spec, states, silent, supply, self.now) if supply and survey.joined_masters else None
        fronts = [host for host in spec.roster.load_balancers if host in silent]
        report = status.report(survey, drift, self.store.get("supply troubles"), fronts, self.now)
        if spec.common.status_file and not self.checking:
            disk.write(
                str(Path(spec.common.status_file).expanduser().resolve()), json.dumps(report, indent=1) + "\n", 0o644
            )
        return {"report": report, "summary": status_table.lines(report, self.now)}
