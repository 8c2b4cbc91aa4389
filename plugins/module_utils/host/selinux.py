"""What SELinux asks of a node: booleans, and labels."""

import os
from fnmatch import fnmatchcase

from ..shared.state import VolumeDir
from . import disk
from .ledger import Host

_STATUS = "/sys/fs/selinux"
_BOOLEANS = ("haproxy_connect_any", "keepalived_connect_any")
_ATTRIBUTE = "security.selinux"
# In RHEL's policy the type is customizable, so a relabelling of the file system leaves it.
_OF_CONTAINERS = b"system_u:object_r:container_file_t:s0\0"


def _is_enforcing() -> bool:
    return disk.read(f"{_STATUS}/enforce") == "1"


def booleans_off() -> list[str]:
    """Which of the booleans that let HAProxy and keepalived reach the API servers' port are off, and enforced."""
    if not _is_enforcing():
        return []
    # Each file has the current value, then the pending one.
    return [name for name in _BOOLEANS if (disk.read(f"{_STATUS}/booleans/{name}") or "").startswith("0")]


def volume_dir(folder: str) -> VolumeDir:
    """Whether a confined container could make local-path's volumes in it."""
    if not (folder and _is_enforcing()):
        return "usable"
    if os.path.isdir(folder) and b":container_file_t:" in os.getxattr(folder, _ATTRIBUTE):
        return "usable"
    others = [name for name in disk.listing(folder) if name != "lost+found" and not fnmatchcase(name, "pvc-*")]
    return "shared" if others else "unlabelled"


def label_for_containers(host: Host, folder: str) -> None:
    """What is made in it inherits the label."""
    os.makedirs(folder, mode=0o755, exist_ok=True)
    os.setxattr(folder, _ATTRIBUTE, _OF_CONTAINERS)
    host.did("label", folder)
