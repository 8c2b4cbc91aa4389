"""Kernel modules, sysctls and the processor's features."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from ..shared.errors import HostError
from . import disk, process
from .ledger import Host


def _features() -> dict[str, bool]:
    """Modules are judged by what they offer, for modprobe can fail on what is built in."""
    return {
        "overlay": "overlay" in (disk.read("/proc/filesystems") or "").split(),
        "br_netfilter": os.path.isdir("/proc/sys/net/bridge"),
        "nf_conntrack": os.path.exists("/proc/sys/net/netfilter/nf_conntrack_max"),
        "ip_vs": os.path.exists("/proc/net/ip_vs"),
    }


def present_modules() -> list[str]:
    return [name for name, present in _features().items() if present]


def absent_modules() -> list[str]:
    """The modules that cannot be loaded because they are not installed."""
    return [
        name
        for name, present in _features().items()
        if not present and f"Module {name} not found" in process.attempt("modprobe", "--dry-run", name).stderr
    ]


def load(host: Host, modules: Sequence[str]) -> None:
    for name in modules:
        if name not in present_modules():
            stderr = process.attempt("modprobe", name).stderr.strip()
            if name not in present_modules():
                text = f"The kernel module {name} does not load ({stderr}). Install this kernel's extra modules."
                raise HostError(text)
            host.did("load", name)


def sysctl(key: str) -> str | None:
    """Keys have slashes, since an interface's name may hold a dot."""
    try:
        value = disk.read(f"/proc/sys/{key}")
    except OSError:
        # One that can only be written is an order, and no setting.
        return None
    return value and " ".join(value.split())


def is_read_only(key: str) -> bool:
    """In a container, most sysctls are read-only."""
    return os.path.exists(f"/proc/sys/{key}") and not os.access(f"/proc/sys/{key}", os.W_OK)


def set_sysctls(host: Host, wanted: Mapping[str, str]) -> None:
    for key, value in wanted.items():
        if sysctl(key) != value:
            try:
                with open(f"/proc/sys/{key}", "w", encoding="ascii") as setting:
                    setting.write(value)
            except OSError as error:
                raise HostError(f"The kernel refuses {value} for the sysctl {key}: {error.strerror}.") from None
            host.did("set", key)


def lacks_x86_64_v2() -> bool:
    """QEMU's default CPUs do. One of another architecture has no such line."""
    flags = re.search(r"(?m)^flags\s*:(.*)", disk.read("/proc/cpuinfo") or "")
    return bool(flags and {"cx16", "lahf_lm", "pni", "popcnt", "sse4_1", "sse4_2", "ssse3"} - set(flags[1].split()))
