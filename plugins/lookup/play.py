# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: play
short_description: Internal. The hosts of one of Slipway's own plays
description:
  - As the lookup C(hosts). It also leaves out the play's tasks for which the plan has no work, and the plays after it
    that have no hosts. So but for V(reading) and V(cluster), a play that changes the stages must not use it.
options:
  _terms:
    description: Stages of the plan.
    required: true
author: The Slipway contributors (!UNKNOWN)
"""

RETURN = r"""
_raw:
  description: Inventory names, or a pattern that matches none.
  type: list
  elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.model import host_ranges, kubespray
from ..plugin_utils.model.stages import Stage, Step
from ..plugin_utils.tasks import plays, run_store, stop_report
from ..plugin_utils.tasks.adapter import current_store
from ..plugin_utils.tasks.plain import plain


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[str]:
        wanted, store, variables = list(map(Stage, terms)), current_store(), variables or {}
        if Stage.READING in wanted:
            stop_report.print_at_exit()
            groups = plain(variables.get("groups", {}))
            is_whole = groups and not (
                kubespray.missing_memberships(groups) or any(map(host_ranges.is_range, groups["all"]))
            )
            plays.leave_out((), {Step.GROUPING: []} if is_whole else {}, None)
            return ["all" if "ansible_limit" in variables else "localhost"]
        stages = store.get(run_store.STAGES) or {}
        hosts = [host for stage in wanted for host in stages.get(stage, ())]
        # With no stages at all, the plays are only being listed.
        is_planned = stages and Stage.CLUSTER not in wanted
        plays.leave_out(hosts, store.get(run_store.STEPS) or {}, stages if is_planned else None)
        return hosts or ["!all"]
