# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict

from ..module_utils import layout
from ..plugin_utils import balancer
from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result, Unreachable, report
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.files import Service


class ActionModule(PlannedAction):
    def act(self) -> Result:
        file = balancer.config_file(self.stored("backends"), self.settings.embedded_registry)
        service = asdict(Service(layout.BALANCER_UNIT, (file,)))
        try:
            before = self.call(
                "backends", {"service": service, "check": self.checking, "timeout": self.settings.timeout}
            )["before"]
        except Unreachable:
            self.warn(
                f"{self.host}: it does not answer, so its balancer keeps the old masters. Run site.yml when it is back."
            )
            return {}
        changes = [Change("write", file.path, before, file.content), Change("reload", layout.BALANCER_UNIT)]
        return report([] if before is None else changes, self.diffing)
