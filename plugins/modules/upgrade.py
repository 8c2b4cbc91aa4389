#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade
short_description: Internal. One step of an upgrade
description:
  - C(list) asks the new kubeadm for its images, without installing it. C(begin) fails unless the turns before
    this batch's have ended. C(drain) and C(uncordon) run on a master, for all nodes of the batch. C(record) ends a
    node's upgrade, and lets its old images go.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [list, begin, drain, uncordon, record]
extends_documentation_fragment: slipway.kubernetes.internal
"""

import os
import shutil
import tempfile

from ..module_utils.cluster import drain, kube
from ..module_utils.host import binaries
from ..module_utils.host.ledger import Host, wait_for_other_runs
from ..module_utils.runtime import images
from ..module_utils.shared import calls, layout
from ..module_utils.steps import entry, readiness


def list_images(request: calls.NewKubeadm) -> list[str]:
    wait_for_other_runs(exclusive=True)
    binaries.verify(request)
    # Binaries may be forbidden to run from the login's temporary folder.
    with tempfile.TemporaryDirectory(dir=layout.BIN_DIR) as folder:
        shutil.copyfile(request["source"], f"{folder}/kubeadm")
        os.chmod(f"{folder}/kubeadm", 0o700)
        return binaries.images_of(f"{folder}/kubeadm", request["version"])


def record(host: Host, request: calls.RecordVersion) -> None:
    store = images.store_of(request["runtime"])
    for reference in set(host.ledger.get("images", ())) - set(request["images"]):
        store.release(reference)
    host.ledger["node"]["fixed"] = request["fixed"]
    for unfinished in ("upgrading", "restoring"):
        host.ledger.pop(unfinished, None)
    host.save()
    host.did("record", f"version {request['fixed']['version']}")


def uncordon(host: Host, request: calls.Uncordon) -> None:
    api = kube.Api(patience=request["timeout"])
    readiness.wait_for_boots(api, request)
    readiness.wait_for_kubelets(api, request)
    for name in drain.uncordon(api, request["names"]):
        host.did("uncordon", name)


if __name__ == "__main__":
    entry.serve(
        entry.answers(calls.LIST_IMAGES, list_images),
        entry.changes(calls.RECORD_VERSION, record),
        entry.changes(calls.UNCORDON, uncordon),
    )
