# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict, replace

from ansible.module_utils.common.validation import check_type_list

from ..plugin_utils import software
from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.files import Service

_CONCERNS = {"timers": ("backup_timer", "renew_timer")}


class ActionModule(PlannedAction):
    def _concerns(self) -> list[str]:
        named = (each for name in check_type_list(self.arguments["name"]) for each in _CONCERNS.get(name, (name,)))
        return [each for each in named if self.plan.changes.get(each)]

    def planned(self) -> list[Change]:
        return [change for concern in self._concerns() for change in self.plan.changes[concern]]

    def carry_out(self) -> Result:
        services = [asdict(service) for service in map(self._service, self._concerns()) if service]
        return self.call("service", {"services": services, "timeout": self.settings.timeout})

    def _service(self, concern: str) -> Service | None:
        service = software.SERVICES[concern](self.target)
        is_started = {"start", "restart"} & {each.verb for each in self.plan.changes[concern]}
        return replace(service, running=False) if service and concern == "kubelet" and not is_started else service
