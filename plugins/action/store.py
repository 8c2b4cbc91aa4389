# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from functools import cached_property

from ..module_utils.shared import calls, layout
from ..module_utils.shared.k8s import Object
from ..plugin_utils.addons import cloud
from ..plugin_utils.base.changes import Change
from ..plugin_utils.node import firewall
from ..plugin_utils.planning import cluster_wide
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.addon_action import AddonAction, as_diff


class ActionModule(AddonAction):
    def planned(self) -> list[Change]:
        concern = "addons" if self.arguments.get("addons") else "stored"
        return list(self.stored(run_store.PLAN).cluster_changes.get(concern, ()))

    def act(self) -> Result:
        if self.diffing and self.arguments.get("addons"):
            edits = list(self.preview())
        else:
            edits = self._edits() if self.diffing else []
        result = super().act()
        return result | {"diff": [*result["diff"], *edits]} if edits else result

    def carry_out(self) -> calls.Done:
        if self.arguments.get("addons"):
            return self.converge_addons()
        inputs, hosts = cluster_wide.stored_inputs(self.context), self.stored(run_store.PLAN).hosts.values()
        joined = [host for host in hosts if host.state.joined]
        forced = ["kubeadm-config", "kube-proxy"] if self.cluster.left_endpoints or self.cluster.is_restored else []
        forced += [layout.FIREWALL_RECORD] if self.cluster.is_restored else []
        request: calls.Store = {
            "inputs": {change.subject: inputs[change.subject] for change in self.planned()},
            "objects": self._objects,
            "upgrading": bool(self.cluster.new_version),
            "is_new_cluster": self.cluster.is_new_cluster,
            "stopped_kubelets": [
                host.node.name
                for host in joined
                if not (host.node.master or host.state.unit(layout.KUBELET_UNIT).active)
            ],
            "endpoint": "" if self.cluster.former_endpoint else self.context.endpoint,
            "forced": forced,
            "timeout": self.settings.timeout,
        }
        return self.call(calls.STORE, request)

    @cached_property
    def _objects(self) -> dict[str, list[Object]]:
        artifacts, parts = self.cluster.artifacts, {change.subject for change in self.planned()}
        network = self.store.get(run_store.NETWORK_OBJECTS)
        objects = {layout.NETWORK_RECORD: network or cluster_wide.network_objects(artifacts.cni, artifacts.network)}
        objects[layout.FIREWALL_RECORD] = firewall.objects()
        if cloud.PART in parts:
            objects[cloud.PART] = self.loaded[cloud.PART].objects
        return {name: objects[name] for name in objects if name in parts}

    def _edits(self) -> list[Result]:
        live = self.stored(run_store.STATE, self.host).cluster
        objects = {name: items for name, items in self._objects.items() if live and name in live.edited}
        if not (live and objects):
            return []
        paths = [path for name in objects for path in live.edited[name]]
        comparisons = self.call(
            calls.COMPARE, calls.Compare(objects=objects, paths=paths, timeout=self.settings.timeout)
        )
        return list(as_diff(comparisons))
