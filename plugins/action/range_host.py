# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from typing import Any

from ansible.plugins.action.add_host import ActionModule as AddHost

from ..plugin_utils.tasks import private_api
from ..plugin_utils.tasks.results import Result


class ActionModule(AddHost):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        name = self._task.args["name"]
        entry = self._task.args["range"]
        host_vars = private_api.own_variables(self._task, entry, (task_vars or {})["ansible_inventory_sources"])
        # A line of its own for one address of the range wins.
        host_vars |= private_api.own_variables(self._task, name, [])
        host_vars = {key: value for key, value in host_vars.items() if key not in ("inventory_file", "inventory_dir")}
        self._task.args = {**host_vars, "name": name, "groups": private_api.own_groups(self._task, entry)}
        result: Result = super().run(tmp, task_vars)
        return result
