"""What a host held before Slipway first changed it, and holds again after a reset."""

import os
from collections.abc import Iterable
from itertools import islice

from ..shared import layout, networks
from . import disk, process

POD_LOGS = ("/var/log/pods", "/var/log/containers")
CRIO_DATA = ("/var/lib/crio", "/var/log/crio")
OWN_FOLDERS = (layout.CONFIG_DIR, layout.ROOTS_DIR, layout.LIBRARY_DIR)
# The kubelet and kubeadm write these anew.
_REPLACED = (layout.KUBELET_CONFIG, layout.KUBELET_FLAGS, f"{layout.KUBELET_DIR}/pki/kubelet")
_MOST_FILES = 1000


def find() -> list[str]:
    """The files in the folders that a reset deletes. Of a folder with very many, its top entries stand for them."""
    folders = [layout.KUBELET_DIR, layout.STATE_DIR, *POD_LOGS, *CRIO_DATA, *OWN_FOLDERS]
    folders += [folder for network in networks.NETWORKS.values() for folder in network.folders]
    found = []
    for folder in map(os.path.realpath, folders):
        files = list(islice(_files_below(folder), _MOST_FILES + 1))
        found += files if len(files) <= _MOST_FILES else [f"{folder}/{name}" for name in disk.listing(folder)]
    return [path for path in found if not path.startswith(tuple(map(os.path.realpath, _REPLACED)))]


def _files_below(folder: str) -> Iterable[str]:
    for top, folders, names in os.walk(folder):
        yield from (f"{top}/{name}" for name in names)
        yield from filter(os.path.islink, (f"{top}/{name}" for name in folders))


def keep_originals(paths: Iterable[str]) -> None:
    """Copy the files that exist, before they are overwritten."""
    draft = f"{layout.ORIGINALS_DIR}/.draft"
    for path in paths:
        copy = layout.ORIGINALS_DIR + path
        if (os.path.isfile(path) or os.path.islink(path)) and not os.path.lexists(copy):
            os.makedirs(layout.ORIGINALS_DIR, mode=0o700, exist_ok=True)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            process.run("cp", "--archive", path, draft)
            os.replace(draft, copy)


def originals() -> list[str]:
    copies = (path for path in _files_below(layout.ORIGINALS_DIR) if path != f"{layout.ORIGINALS_DIR}/.draft")
    return sorted(path[len(layout.ORIGINALS_DIR) :] for path in copies)


def put_back(path: str) -> None:
    """The copy stays, for a reset that is interrupted removes the file again."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    process.run("cp", "--archive", "--remove-destination", layout.ORIGINALS_DIR + path, path)
