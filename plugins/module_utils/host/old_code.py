"""Whether a process of the host still runs a program or a library that an update has replaced."""

import glob
import os
import re
from contextlib import suppress

# Not /usr/local: the shims of running pods outlive containerd's upgrades by design.
_REPLACED = re.compile(rb"(?m)^\S+ ..x. .* /(usr/)?(lib|lib32|lib64|libexec|bin|sbin)/.* \(deleted\)$")


def is_running(processes: str = "/proc") -> bool:
    for process in glob.glob(f"{processes}/[0-9]*"):
        # A pod has files of its own.
        with suppress(OSError), open(f"{process}/maps", "rb") as maps:
            if os.path.samefile(f"{process}/root", "/") and _REPLACED.search(maps.read()):
                return True
    return False
