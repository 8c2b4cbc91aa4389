"""What a host is running out of, and whether it is quick enough for etcd."""

from collections.abc import Iterable

from ...module_utils.shared.operations.examination import DiskSync, Gauge
from .faults import Fault, Kind

_NEARLY_FULL = 0.9
# By default the kubelet deletes images from here on, and soon evicts pods.
_FILLING = 0.85
# A large disk still has room when a tenth of it is free.
_ROOM = 10 << 30
# Kubernetes' own binaries and images, with their archives while they are unpacked.
_FOR_NEW_NODE = 2 << 30
# etcd's own advice, for the 99th percentile of the syncs of its write-ahead log.
_SLOW_SYNC = 0.010
_KINDS = {"inodes": Kind.INODES, "conntrack": Kind.CONNTRACK, "inotify": Kind.INOTIFY}
_SUBJECTS = {
    "inodes": "the file system of {} is running out of inodes",
    "conntrack": "its conntrack table is nearly full, and a full one drops new connections",
    "inotify": "it is running out of inotify's {}, without which programs cannot watch files",
}


def _size(count: int) -> str:
    return f"{count / (1 << 30):.1f} GiB" if count >= 1 << 30 else f"{count >> 20} MiB"


def _of_disk(host: str, gauge: Gauge, *, is_blank: bool) -> Iterable[Fault]:
    share = gauge["used"] / gauge["limit"]
    free = gauge["limit"] - gauge["used"]
    evidence = f"{_size(free)} of {_size(gauge['limit'])} are free"
    fix = "Delete what fills it, or make it larger."
    if is_blank and gauge["holds_images"] and free < _FOR_NEW_NODE:
        cause = f"the disk of {gauge['subject']} lacks the {_size(_FOR_NEW_NODE)} that a new node needs"
        yield Fault(Kind.DISK, host, cause, fix, evidence)
    elif share >= _FILLING and free < _ROOM:
        cause = f"the disk of {gauge['subject']} is {share:.0%} full"
        yield Fault(Kind.DISK, host, cause, fix, evidence, is_warning=share < _NEARLY_FULL)


def of_gauges(host: str, gauges: Iterable[Gauge], *, is_blank: bool = False) -> Iterable[Fault]:
    for gauge in (gauge for gauge in gauges if gauge["limit"]):
        kind = gauge["kind"]
        subject = gauge["subject"]
        share = gauge["used"] / gauge["limit"]
        if kind == "disk":
            yield from _of_disk(host, gauge, is_blank=is_blank)
        elif kind == "memory" and share >= 0.95:
            evidence = f"{_size(gauge['limit'] - gauge['used'])} of {_size(gauge['limit'])} are available"
            fix = "Move pods away or add memory, and keep some for the system with slipway_reserved."
            yield Fault(Kind.MEMORY, host, "it is running out of memory", fix, evidence)
        elif kind in _KINDS and share >= _NEARLY_FULL:
            fixes = {
                "inodes": "Delete the many small files that `du --inodes` finds there.",
                "conntrack": "Find what opens them, or raise conntrack.maxPerCore in slipway_kube_proxy_config.",
                "inotify": f"Raise {subject} in slipway_sysctls.",
            }
            cause = _SUBJECTS[kind].format(subject.removeprefix("fs.inotify."))
            yield Fault(_KINDS[kind], host, cause, fixes[kind], f"{gauge['used']} of {gauge['limit']} are used")


def of_disk_sync(host: str, sync: DiskSync | None) -> Iterable[Fault]:
    if sync and sync["percentile_99"] > _SLOW_SYNC:
        yield Fault(
            Kind.SLOW_DISK,
            host,
            f"the disk of {sync['directory']} is slow for etcd",
            "Give etcd an SSD of its own, with slipway_etcd_dir.",
            f"1 in 100 syncs takes {sync['percentile_99'] * 1000:.0f} ms or more, and etcd advises"
            f" under {_SLOW_SYNC * 1000:.0f} ms",
            is_warning=True,
        )
