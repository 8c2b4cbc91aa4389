#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: images
short_description: Give the runtime the images that it lacks
description:
  - Pins each against garbage collection, and unpacks those that run as systemd services.
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Give the runtime the images that it lacks
  slipway.kubernetes.images:
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: always
  type: list
  elements: str
"""

from ..module_utils import entry, images
from ..module_utils.host import Host


def converge(host: Host, request: entry.Request) -> None:
    runtime = images.Containerd()
    for image in request["images"]:
        images.add(runtime, image)
        host.did("add image", image["reference"])
    for reference, folder in request["roots"].items():
        runtime.unpack(reference, folder)
        host.did("unpack", reference)


if __name__ == "__main__":
    entry.change(converge)
