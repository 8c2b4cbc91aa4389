# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from dataclasses import replace

from ..module_utils.shared import calls
from ..module_utils.shared.version import Version
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import refuse_if_any
from ..plugin_utils.controller import sourcing
from ..plugin_utils.planning import fixed_settings, module_requests
from ..plugin_utils.planning.checks import upgrade_checks
from ..plugin_utils.planning.host_plan import HostPlan
from ..plugin_utils.tasks import journal, run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.plain import plain
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        step = self.arguments["step"]
        if step == "list":
            return self._list_images()
        if step == "begin":
            self.require_proofs()
            journal.require_turns_before(self.store, set(plain(self.variables["ansible_play_batch"])))
            return {}
        result = super().act()
        if step == "record":
            journal.end_turn(self.store, self.host)
        return result

    def _list_images(self) -> Result:
        """A bundle has the list. Otherwise the first master that can be asked gives it."""
        artifacts, state = self.store.get(run_store.ARTIFACTS), self.store.get(run_store.STATE, self.host)
        if not (artifacts and state and state.record and (kubeadm := artifacts.binary("kubeadm", state.arch))):
            return {}
        is_known = artifacts.kubeadm_images or state.images_of_kubeadm(kubeadm.version)
        # The plan refuses a larger step, so nothing is downloaded for it.
        if is_known or not upgrade_checks.is_one_step(Version.of(state.record.fixed["version"]), artifacts.version):
            return {}
        ready, findings = sourcing.fetch([kubeadm], artifacts, self.settings)
        refuse_if_any(findings)
        source, sha256 = self.send(ready[0].path, "kubeadm"), ready[0].sha256
        request = calls.NewKubeadm(name=str(kubeadm), version=kubeadm.version, sha256=sha256, source=source)
        images = self.call(calls.LIST_IMAGES, request)
        self.store.put(run_store.ARTIFACTS, replace(artifacts, kubeadm_images=tuple(images)))
        return {}

    def _plans(self) -> list[HostPlan]:
        if self.arguments["step"] == "record":
            return [self.plan]
        return [self.plan_of(host) for host in plain(self.variables["ansible_play_batch"])]

    def planned(self) -> list[Change]:
        return [change for plan in self._plans() for change in plan.changes.get(self.arguments["step"], ())]

    def is_needed(self) -> bool:
        """A node that was not drained must also be Ready before the next is touched."""
        return self.arguments["step"] == "uncordon" or bool(self.planned())

    def carry_out(self) -> calls.Done:
        if self.arguments["step"] == "drain":
            return self.drain({plan.node.name: plan.node.host for plan in self._plans() if plan.changes["drain"]})
        if self.arguments["step"] == "uncordon":
            nodes = [plan.node for plan in self._plans() if plan.node.is_node]
            boots = {node.name: boot for node in nodes if (boot := self.store.get(run_store.BOOT, node.host))}
            waiting = module_requests.nodes(self.cluster, [node.name for node in nodes], self.settings.timeout)
            return self.call(calls.UNCORDON, calls.Uncordon(**waiting, boots=boots))
        context = self.context
        fixed = fixed_settings.of(context.settings, self.cluster.artifacts)
        images = [image.reference for image in context.images]
        request = calls.RecordVersion(fixed=fixed, runtime=context.host_runtime, images=images)
        return self.call(calls.RECORD_VERSION, request)
