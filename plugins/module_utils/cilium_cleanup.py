"""Taking Cilium's programs out of the kernel."""

from __future__ import annotations

import glob
import re

from . import disk, mounts
from .process import attempt

_BPF = "/sys/fs/bpf"
_CILIUM_SYSCTLS = "/etc/sysctl.d/99-zzz-override_cilium.conf"
_CILIUM_PROXY_TABLES = ("2004", "2005")


def clean() -> None:
    """Its programs outlive its pods, and would go on translating Services' addresses."""
    # Before Linux 6.6 they hang on tc filters. Later ones, and those on sockets, go with their pins.
    for device in re.findall(r"^\d+: ([^:@]+)", attempt("ip", "-oneline", "link").stdout, re.MULTILINE):
        for side in ("ingress", "egress"):
            listed = attempt("tc", "filter", "show", "dev", device, side).stdout
            for priority, handle in re.findall(r"pref (\d+) bpf .*handle (\S+) cil_", listed):
                attempt("tc", "filter", "delete", "dev", device, side, "pref", priority, "handle", handle, "bpf")
    mounts.delete(f"{_BPF}/cilium")
    for path in (*glob.glob(f"{_BPF}/tc/globals/cilium_*"), _CILIUM_SYSCTLS):
        disk.remove(path)
    for family in ("-4", "-6"):
        for table in _CILIUM_PROXY_TABLES:
            attempt("ip", family, "rule", "delete", "table", table)
            attempt("ip", family, "route", "flush", "table", table)
