"""The new kubeadm's images, and the end of a node's upgrade."""

import os
import shutil
import tempfile

from ..cluster import drain, kube
from ..host import binaries
from ..host.ledger import Host, wait_for_other_runs
from ..runtime import images
from ..shared import calls, layout
from . import readiness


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
