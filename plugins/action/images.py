# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..plugin_utils import software
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.supply import Image


class ActionModule(PlannedAction):
    concern = "images"

    def carry_out(self) -> Result:
        images = [self._deliver(image) for image in software.missing_images(self.target)]
        return self.call("images", {"images": images, "roots": software.missing_roots(self.target)})

    def _deliver(self, image: Image) -> dict[str, Any]:
        archive = self.cluster.supply.archive(image, self.target.state.arch)
        return asdict(image) | (
            {"source": self.send(archive.path, archive.sha256), "sha256": archive.sha256} if archive else {}
        )
