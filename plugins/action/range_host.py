# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.plugins.action.add_host import ActionModule as AddHost
from ansible.vars.plugins import get_vars_from_inventory_sources

from ..plugin_utils.tasks.adapter import Result, inventory_of


class ActionModule(AddHost):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        inventory, name = inventory_of(self._task), self._task.args["name"]
        entry = inventory.get_host(self._task.args["range"])
        own = {**entry.vars, **get_vars_from_inventory_sources(self._loader, inventory._sources, [entry], "task")}
        # A line of its own for one address of the range wins.
        own |= inventory.hosts[name].vars if name in inventory.hosts else {}
        own = {key: value for key, value in own.items() if key not in ("inventory_file", "inventory_dir")}
        self._task.args = {**own, "name": name, "groups": [each.name for each in entry.groups if each.name != "all"]}
        result: Result = super().run(tmp, task_vars)
        return result
