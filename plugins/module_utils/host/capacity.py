"""How much is used of what a node can run out of, and how fast its disk syncs."""

from __future__ import annotations

import glob
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from ..shared import layout
from ..shared.operations.examination import DiskSync, Gauge
from . import disk, kernel

_DIRECTORIES = (
    *(layout.ETCD_DIR, layout.KUBELET_DIR, "/var/lib/containers"),
    *("/var/log/pods", layout.AUDIT_LOG_DIR, layout.KUBERNETES_DIR, layout.BIN_DIR, "/run"),
)
# What etcd's own guide gives fio: about the size of an entry of the write-ahead log.
_ENTRY = 2300
_MOST_SYNCS = 2000


def nearest_directory(path: str) -> str:
    """The path, or the directory in which it would be made."""
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def file_systems(image_directory: str, others: tuple[str, ...] = ()) -> Iterator[Gauge]:
    of_images = nearest_directory(image_directory)
    by_device: dict[int, list[str]] = {}
    for directory in (of_images, *map(nearest_directory, others)):
        by_device.setdefault(os.stat(directory).st_dev, []).append(directory)
    for shared in by_device.values():
        subject = " and ".join(list(dict.fromkeys(shared))[:2])
        stat = os.statvfs(shared[0])
        # As df and the kubelet count it, the blocks that are reserved for root are not free.
        used = (stat.f_blocks - stat.f_bavail) * stat.f_frsize
        size = stat.f_blocks * stat.f_frsize
        yield {"kind": "disk", "subject": subject, "used": used, "limit": size, "holds_images": of_images in shared}
        yield {"kind": "inodes", "subject": subject, "used": stat.f_files - stat.f_favail, "limit": stat.f_files}


def _memory() -> Gauge:
    sizes = {name: int(size) << 10 for name, size in re.findall(r"(\w+): +(\d+) kB", disk.read("/proc/meminfo") or "")}
    total = sizes["MemTotal"]
    return {"kind": "memory", "subject": "", "used": total - sizes["MemAvailable"], "limit": total}


def _sysctl(key: str) -> int:
    return int(kernel.sysctl(key) or 0)


def _conntrack() -> Gauge:
    used = _sysctl("net/netfilter/nf_conntrack_count")
    limit = _sysctl("net/netfilter/nf_conntrack_max")
    return {"kind": "conntrack", "subject": "net.netfilter.nf_conntrack_max", "used": used, "limit": limit}


def _inotify() -> Iterator[Gauge]:
    """The limits hold for each user, so the one who uses most counts."""
    instances: Counter[int] = Counter()
    watches: Counter[int] = Counter()
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.readlink(link) == "anon_inode:inotify":
                user = os.lstat(link).st_uid
                instances[user] += 1
                watches[user] += (disk.read(link.replace("/fd/", "/fdinfo/")) or "").count("inotify wd:")
    for name, by_user in (("max_user_instances", instances), ("max_user_watches", watches)):
        used = max(by_user.values(), default=0)
        yield {"kind": "inotify", "subject": f"fs.inotify.{name}", "used": used, "limit": _sysctl(f"fs/inotify/{name}")}


def gauges(image_directory: str) -> list[Gauge]:
    """A limit of 0 stands for none, as on a file system that makes inodes as it needs them."""
    disks = file_systems(image_directory, _DIRECTORIES)
    return [gauge for gauge in (*disks, _memory(), _conntrack(), *_inotify()) if gauge["limit"]]


def time_sync(path: str, seconds: float) -> DiskSync | None:
    """Write and sync as etcd does, in a preallocated file that has no name. None where nothing can be written."""
    directory = nearest_directory(path)
    times: list[float] = []
    deadline = time.monotonic() + seconds
    with suppress(OSError), tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        os.posix_fallocate(file.fileno(), 0, _ENTRY * _MOST_SYNCS)
        while len(times) < _MOST_SYNCS and time.monotonic() < deadline:
            file.write(os.urandom(_ENTRY))
            began = time.monotonic()
            os.fdatasync(file.fileno())
            times.append(time.monotonic() - began)
    if not times:
        return None
    times.sort()
    return {"directory": directory, "median": times[len(times) // 2], "percentile_99": times[len(times) * 99 // 100]}
