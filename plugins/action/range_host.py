# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from typing import Any

from ansible.plugins.action.add_host import ActionModule as AddHost
from ansible.vars.plugins import get_vars_from_inventory_sources

from ..plugin_utils.tasks.adapter import Result, inventory_of


class ActionModule(AddHost):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        inventory, name = inventory_of(self._task), self._task.args["name"]
        entry = inventory.get_host(self._task.args["range"])
        host_vars = {**entry.vars, **get_vars_from_inventory_sources(self._loader, inventory._sources, [entry], "task")}
        # A line of its own for one address of the range wins.
        host_vars |= inventory.hosts[name].vars if name in inventory.hosts else {}
        host_vars = {key: value for key, value in host_vars.items() if key not in ("inventory_file", "inventory_dir")}
        groups = [group.name for group in entry.groups if group.name != "all"]
        self._task.args = {**host_vars, "name": name, "groups": groups}
        result: Result = super().run(tmp, task_vars)
        return result
