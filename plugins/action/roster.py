# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils import inventory
from ..plugin_utils import settings as table
from ..plugin_utils.controller import sourcing
from ..plugin_utils.controller.adapter import Action, Result, plain
from ..plugin_utils.problems import refuse_if_any

_GROUP_SETTINGS = ("slipway_masters_group", "slipway_nodes_group")


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        self.store.clear()
        groups = plain(self.variables["groups"])
        limited = self.variables.get("ansible_limit") is not None
        in_run = plain(self.variables["ansible_play_hosts_all"]) if limited else groups["all"]
        roster = inventory.choose_roster(groups, {host: self._named_groups(host) for host in in_run})
        if roster is None:
            return {"msg": "No host of a cluster is in this run."}
        if not roster.hosts:
            refuse_if_any(roster.findings)
        given, unreadable, targets = {}, {}, {}
        for host in roster.hosts:
            variables = self.variables_of(host)
            given[host], unreadable[host] = self.resolve(variables, filter(table.is_ours, variables))
            targets[host] = str(self.resolve(variables, {"ansible_host"} & set(variables))[0].get("ansible_host", host))
        spec = inventory.make_spec(roster, given, targets, set(in_run) & set(roster.hosts), unreadable)
        supply, findings = sourcing.find(spec)
        spec = inventory.without_secrets(spec, findings)
        if not roster.masters:
            refuse_if_any(spec.findings)
        self.store.put((spec, supply), "spec")
        stages = {
            "cluster": [host for host in roster.hosts if host in spec.in_play],
            "outside": [host for host in roster.masters if host not in spec.in_play],
        }
        self.store.put(stages, "stages")
        return {}

    def _named_groups(self, host: str) -> tuple[str | None, str | None]:
        variables = self.variables_of(host)
        named = self.resolve(variables, (name for name in _GROUP_SETTINGS if name in variables))[0]
        masters, nodes = (str(named.get(name) or "").strip() or None for name in _GROUP_SETTINGS)
        return masters, nodes
