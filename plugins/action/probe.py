# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from dataclasses import replace

from ..module_utils.shared import calls
from ..module_utils.shared.errors import HostError
from ..plugin_utils.node.context import NodeContext
from ..plugin_utils.settings import endpoint
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result


class ActionModule(Action):
    def act(self) -> Result:
        probes, address = (
            self.store.get(run_store.PROBES, self.host),
            self.store.get(run_store.UNCLAIMED_ADDRESS, self.host),
        )
        problems = self.call(calls.PROBE, probes) if probes else []
        folders = self.store.get(run_store.NEW_FOLDERS, self.host)
        problems += self.call(calls.PROBE_FOLDERS, folders) if folders else []
        problems += self._of_external_etcd() if self._uses_external_etcd() else []
        problems += self._of_new_endpoint() if "slipway_api_endpoint" in self.variables else []
        if address and (holder := self.call(calls.PROBE_ADDRESS, address)):
            problems.append(
                f"cannot float the address {address}, for the machine with the MAC address {holder} already answers for"
                " it. Choose a free one."
            )
        if problems:
            self.store.put(run_store.BLOCKED, problems, self.host)
        return {}

    def _of_new_endpoint(self) -> list[str]:
        """The user's own balancer must work before a live cluster begins to move there."""
        state, spec = self.store.get(run_store.STATE, self.host), self.stored(run_store.SPEC)
        wanted = str(spec.common.api_endpoint or "")
        if not (wanted and state and state.record and state.joined) or spec.roster.load_balancers:
            return []
        if endpoint.of_record(state.record.fixed) == wanted:
            return []
        try:
            self.call(calls.REACH_ENDPOINT, calls.Reach(endpoint=wanted, masters=(), timeout=5))
        except HostError as error:
            return [
                f"does not reach slipway_api_endpoint {wanted}. Have that pass TCP on to the masters first. {error}"
            ]
        return []

    def _uses_external_etcd(self) -> bool:
        """Without reading every setting of each of a thousand hosts."""
        return "slipway_etcd_endpoints" in self.variables and bool(self.settings.etcd_endpoints)

    def _of_external_etcd(self) -> list[str]:
        plan, settings = self.stored(run_store.PLAN), self.settings
        own = plan.hosts.get(self.host)
        if not (own and own.node.master and own.verb != "keep" and plan.cluster):
            return []
        context = NodeContext(replace(settings, **plan.cluster.completed), own.node, own.state, plan.cluster)
        flags = {arg["name"]: arg["value"] for arg in context.documents.cluster["apiServer"]["extraArgs"]}
        request: calls.ExternalEtcd = {
            "endpoints": settings.etcd_endpoints,
            "ca": settings.etcd_ca or "",
            "identity": f"{settings.etcd_cert}\n{settings.etcd_key}" if settings.etcd_cert else "",
            "prefix": flags.get("etcd-prefix", "/registry") if own.verb == "found" and not own.state.record else "",
            # kubeadm asks each before a master joins.
            "needs_all": not own.state.joined,
        }
        return self.call(calls.PROBE_ETCD, request)
