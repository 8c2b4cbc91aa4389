#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: files
short_description: Read or write small files for another module
description:
  - The hosts' half of M(slipway.kubernetes.pki), M(slipway.kubernetes.kubeadm_config) and
    M(slipway.kubernetes.cni_manifest).
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Read or write small files for another module
  slipway.kubernetes.files:
"""

import os
from typing import Any

from ..module_utils import credentials, disk, entry


def handle(request: entry.Request) -> dict[str, Any]:
    if "credentials" in request:
        folder = os.path.expanduser(request["credentials"])
        return {"authorities": credentials.authorities(folder), "view": credentials.public_view(folder)}
    if "read" in request:
        return {"content": disk.read(request["read"])}
    written = {}
    for file in request["write"]:
        path = os.path.abspath(os.path.expanduser(file["path"]))
        if disk.differs({**file, "path": path}):
            written[file["path"]] = (disk.read(path) or "") if file["mode"] & 0o004 else None
            if not request["check"]:
                disk.write(path, file["content"], file["mode"])
    return {"written": written}


if __name__ == "__main__":
    entry.answer(handle)
