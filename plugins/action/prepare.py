# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ..plugin_utils import registry, software, system
from ..plugin_utils.changes import Change
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.problems import Refusal

Step = dict[str, Any]


class ActionModule(PlannedAction):
    def _concerns(self) -> list[str]:
        known = ("system", "programs", "images", *software.SERVICES)
        if unknown := [each for each in self.arguments["concerns"] if each not in known]:
            raise Refusal(f"concerns must be a list of {', '.join(known)}, and has {unknown[0]}.")
        return [each for each in self.arguments["concerns"] if self.plan.changes.get(each)]

    def planned(self) -> list[Change]:
        return [change for concern in self._concerns() for change in self.plan.changes[concern]]

    def carry_out(self) -> Result:
        makers = {"system": self._system, "programs": self._programs, "images": self._images}
        steps = [makers[each]() if each in makers else self._service(each) for each in self._concerns()]
        reply = self.call("prepare", {"steps": steps})
        if "programs" in self._concerns():
            # Online, this is where the later tasks learn the names of kubeadm's images.
            state = replace(self.target.state, programs=reply["programs"], kubeadm_images=reply["kubeadm_images"])
            self.store.put(state, "state", self.host)
        return reply

    def _system(self) -> Step:
        return system.step(system.wanted(self.target), self.settings)

    def _programs(self) -> Step:
        target, due = self.target, [change.subject for change in self.plan.changes["programs"]]
        programs = [
            {**asdict(software.placement(target, each.name)), **asdict(each), "source": self.send(each.path, each.name)}
            for each in software.missing_programs(target)
            if str(each) in due
        ]
        return {"kind": "programs", "programs": programs, "upgrading": target.state.joined and self.cluster.new_version}

    def _images(self) -> Step:
        target = self.target
        archives = {
            image: self.cluster.supply.archive(image, target.state.arch) for image in software.missing_images(target)
        }
        served = registry.missing(target)
        sent = {
            each: {
                "name": str(each),
                "arch": each.arch,
                "sha256": each.sha256,
                "source": self.send(each.path, each.sha256),
            }
            for each in {*filter(None, archives.values()), *(each for listed in served.values() for each in listed)}
        }
        return {
            "kind": "images",
            "runtime": dict(target.host_runtime),
            "archives": list(sent.values()),
            "images": [
                {**asdict(image), "source": archive and sent[archive]["source"]} for image, archive in archives.items()
            ],
            "served": {reference: [sent[each] for each in listed] for reference, listed in served.items()},
            "roots": software.missing_roots(target),
            # A large image over a slow line takes longer than anything else that is waited for.
            "timeout": 5 * self.settings.timeout,
        }

    def _service(self, concern: str) -> Step:
        service = software.SERVICES[concern](self.target)
        assert service, "the plan has changes for it"
        if concern == "kubelet" and not {"start", "restart"} & {each.verb for each in self.plan.changes[concern]}:
            service = replace(service, running=False)
        return service.step(self.settings.timeout)
