# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..module_utils.shared import calls, layout
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.files import Service
from ..plugin_utils.node import firewall
from ..plugin_utils.node.balancers import load_balancers
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.planned import PlannedAction
from ..plugin_utils.tasks.reconnection import Unreachable


class ActionModule(PlannedAction):
    def act(self) -> Result:
        # A load balancer need not see the cluster's variables.
        settings = self.stored(run_store.SPEC).settings[self.host]
        services = [Service(layout.FIREWALL_UNIT, (firewall.peers_file(self.stored(run_store.PEERS)),))]
        if not self.arguments.get("only_firewall"):
            services += load_balancers.backend_configs(self.stored(run_store.BACKENDS), settings)
        specs = [service.step(settings.timeout)["service"] for service in services]
        request = calls.Backends(services=specs, check=self.checking, timeout=settings.timeout)
        try:
            before = self.call(calls.BACKENDS, request)
        except Unreachable:
            if self.has_answered:
                raise
            self.warn(
                f"{self.host}: it is unreachable, so its balancer keeps the old masters. Run site.yml when it is back."
            )
            return {}
        changes = [
            change
            for service in services
            for file in service.files
            if file.path in before
            for change in (Change("write", file.path, before[file.path], file.content), Change("reload", service.unit))
        ]
        return report(changes, self.diffing)
