"""The binary in etcd's image that restores a snapshot."""

from __future__ import annotations

import glob
import os
from contextlib import suppress

from ..host.process import attempt
from ..shared import etcd_members
from ..shared.calls import NodeRecord

# Upstream's images of 3.5 have no etcdutl, and the etcdctl of 3.6 cannot restore. That of 3.6.4 has neither.
_TOOLS = ("/usr/local/bin/etcdutl", "/usr/local/bin/etcdctl")
WAY_OUT = "Set slipway_etcd_version to a later patch release of the same minor, for 3.6 to 3.6.6 or later."


def find(root: str) -> str | None:
    """Each is asked, for an etcdctl that cannot restore still prints some help, and succeeds."""
    for tool in _TOOLS:
        if "--bump-revision" in attempt("chroot", root, tool, "snapshot", "restore", "--help", timeout=30).stdout:
            return tool
    return None


def _root_of_member(ip: str, processes: str) -> str | None:
    """The running member shows its image's files, whatever the runtime. Other pods may run an etcd too."""
    flag = f"--advertise-client-urls={etcd_members.client_url(ip)}".encode()
    for path in glob.glob(f"{processes}/[0-9]*/cmdline"):
        with suppress(OSError), open(path, "rb") as stream:
            argv = stream.read().split(b"\0")
            if os.path.basename(argv[0]) == b"etcd" and flag in argv:
                return f"{os.path.dirname(path)}/root"
    return None


def warning_for(node: NodeRecord) -> str:
    """Where etcd is apart, this master may not have its image."""
    return warning(node["ips"][0]) if etcd_members.kind(node["fixed"]) == etcd_members.STACKED else ""


def warning(ip: str, processes: str = "/proc") -> str:
    """Empty if the image of this master's member can restore a backup."""
    root = _root_of_member(ip, processes)
    if root is None:
        return "etcd's process was not found, so it is not known whether its image can restore this backup."
    if find(root) is None:
        return f"The backup is intact, but etcd's image has no tool to restore it. A restore needs another. {WAY_OUT}"
    return ""
