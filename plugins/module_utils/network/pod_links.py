"""The host's ends of its pods' links."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from ..host import disk
from ..shared import networks
from ..shared.calls import OldMtu
from . import netlink


def with_old_mtu(cni: str) -> OldMtu | None:
    """A pod gets its MTU as it starts, and keeps it when the network's changes."""
    network = networks.NETWORKS[cni]
    if not network.pod_link:
        return None
    mtus = netlink.mtus()
    matches = (re.search(pattern, disk.read(path) or "") for path, pattern in network.mtu_sources)
    written = next(filter(None, matches), None)
    new = int(written[1]) if written else mtus.get(network.mtu_link)
    old = [mtu for name, mtu in mtus.items() if fnmatchcase(name, network.pod_link) and mtu != new]
    return {"pods": len(old), "old": max(old), "new": new} if old and new else None
