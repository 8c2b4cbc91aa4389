# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..plugin_utils import fixed_settings, kinds, module_requests, upgrade_checks
from ..plugin_utils.changes import Change
from ..plugin_utils.controller import sourcing
from ..plugin_utils.controller.adapter import Result, plain
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.host_plan import HostPlan
from ..plugin_utils.problems import refuse_if_any


class ActionModule(PlannedAction):
    def act(self) -> Result:
        return self._list_images() if self.arguments["step"] == "list" else super().act()

    def _list_images(self) -> Result:
        """A bundle has the list. Otherwise the first master that can be asked gives it."""
        spec, supply = self.store.get("spec")
        state = self.store.get("state", self.host)
        kubeadm = supply and state and supply.program("kubeadm", state.arch)
        if not kubeadm or supply.kubeadm_images or state.images_of_kubeadm(kubeadm.version):
            return {}
        if not (
            state.record and upgrade_checks.is_one_step(kinds.release(state.record.fixed["version"]), supply.version)
        ):
            return {}  # The plan refuses that step, so nothing is downloaded for it.
        ready, findings = sourcing.make_ready([kubeadm], supply, self.settings)
        refuse_if_any(findings)
        request = {"step": "list", "name": str(kubeadm), "version": kubeadm.version, "sha256": ready[0].sha256}
        listed = self.call("upgrade", {**request, "source": self.send(ready[0].path, "kubeadm")})["images"]
        self.store.put((spec, replace(supply, kubeadm_images=tuple(listed))), "spec")
        return {}

    def _plans(self) -> list[HostPlan]:
        if self.arguments["step"] == "record":
            return [self.plan]
        return [self.plan_of(host) for host in plain(self.variables["ansible_play_batch"])]

    def planned(self) -> list[Change]:
        return [change for each in self._plans() for change in each.changes.get(self.arguments["step"], ())]

    def is_needed(self) -> bool:
        """A node that was not drained must also be Ready before the next is touched."""
        return self.arguments["step"] == "uncordon" or bool(self.planned())

    def carry_out(self) -> Result:
        step, settings = self.arguments["step"], self.settings
        if step == "record":
            target = self.target
            request: dict[str, Any] = {
                "fixed": fixed_settings.of(target.settings, self.cluster.supply),
                "runtime": dict(target.host_runtime),
                "images": [image.reference for image in target.images],
            }
        else:
            names = [each.node.name for each in self._plans() if step == "uncordon" or each.changes["drain"]]
            request = module_requests.kubelets(self.cluster, names, settings.timeout)
            request |= {"drain_timeout": settings.drain_timeout, "force": settings.force_drain}
        return self.call("upgrade", {"step": step, **request})
