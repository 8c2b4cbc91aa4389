#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: files
short_description: Internal. Read or write small files for another module
description:
  - The hosts' half of M(slipway.kubernetes.pki), M(slipway.kubernetes.kubeadm_config) and
    M(slipway.kubernetes.cni_manifest).
extends_documentation_fragment: slipway.kubernetes.internal
"""

import os

from ..module_utils.host import credentials, disk
from ..module_utils.shared import calls
from ..module_utils.steps import entry


def read_credentials(folder: str) -> calls.Credentials:
    folder = os.path.expanduser(folder)
    return {"authorities": credentials.authorities(folder), "view": credentials.public_view(folder)}


def write(request: calls.Write) -> dict[str, str | None]:
    written = {}
    for file in request["files"]:
        path = os.path.abspath(os.path.expanduser(file["path"]))
        if disk.differs({**file, "path": path}):
            written[file["path"]] = (disk.read(path) or "") if file["mode"] & 0o004 else None
            if not request["check"]:
                disk.write(path, file["content"], file["mode"])
    return written


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.READ_FILE, disk.read),
        entry.answers(calls.READ_CREDENTIALS, read_credentials),
        entry.answers(calls.WRITE_FILES, write),
    )
