# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict

from ..plugin_utils import registry, software
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction


class ActionModule(PlannedAction):
    concern = "images"

    def carry_out(self) -> Result:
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
        request = {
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
        return self.call("images", request)
