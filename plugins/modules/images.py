#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: images
short_description: Give the runtime the images that it lacks
description:
  - Imports them from the bundle or pulls them, and pins each against garbage collection. It unpacks those that run
    as systemd services, and fills the embedded registry.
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

from ..module_utils import cri, disk, entry, images, programs, registry_store
from ..module_utils.host import Host


def converge(host: Host, request: entry.Request) -> None:
    store = images.store_of(request["runtime"])
    for archive in request["archives"]:
        programs.verify(archive)
    # A reset takes out of the host's own runtime only the images that were not there before.
    new = {image["reference"] for image in request["images"]} - set(cri.image_names(store.socket))
    host.ledger.update(socket=store.socket, images=sorted({*host.ledger.get("images", ()), *new}))
    host.save()
    for reference in images.add_all(store, request["images"], request["timeout"]):
        host.did("add image", reference)
    for reference, archives in request["served"].items():
        registry_store.fill(host, reference, archives)
        host.did("serve", reference)
    # Or the sync that follows an unpacking would write them all to the disk.
    for archive in request["archives"]:
        disk.remove(archive["source"])
    for reference, folder in request["roots"].items():
        images.unpack(store, reference, folder)
        host.did("unpack", reference)


if __name__ == "__main__":
    entry.change(converge)
