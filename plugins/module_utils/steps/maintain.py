"""Finding and installing a host's updates, and noting that it is done."""

import time

from ..host import disk, packages, units
from ..host.ledger import Host, read_ledger
from ..shared import calls, layout
from ..shared.errors import HostError
from ..shared.state import Upkeep


def _boot_id() -> str:
    return (disk.read("/proc/sys/kernel/random/boot_id") or "").strip()


def look(request: calls.Updates) -> Upkeep:
    try:
        updates = packages.updates(request["proxy"]) if request["is_wanted"] else []
        trouble = ""
    except HostError as error:
        updates = []
        trouble = str(error)
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return {
        "updates": updates,
        "trouble": trouble,
        "must_reboot": packages.must_reboot(),
        "boot_id": _boot_id(),
        "time": now,
    }


def update(host: Host, request: calls.Updates) -> None:
    packages.update(host, request["proxy"])


def wait(request: calls.Timed) -> str:
    """Return the id of the boot, once the kubelet is healthy."""
    if read_ledger()["node"]:
        units.wait_until_healthy(layout.KUBELET_UNIT, layout.KUBELET_HEALTH, request["timeout"])
    return _boot_id()


def note(host: Host, is_done: bool) -> None:
    host.ledger["maintained"] = time.time() if is_done else 0
    host.save()
