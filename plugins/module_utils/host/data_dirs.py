"""Mounting a folder of another disk at the usual place of some data."""

import os
from collections.abc import Iterable, Mapping

from ..shared import layout
from . import disk, mounts
from .ledger import Host, Ledger
from .process import attempt, run


def obstacles(folders: Iterable[str]) -> Iterable[str]:
    for folder in folders:
        if (os.path.lexists(folder) and not os.path.isdir(folder)) or set(disk.listing(folder)) - {"lost+found"}:
            yield f"has files in {folder}, which could be taken for its own data. Name a new or empty directory."
        elif waiting := [place for place in _in_fstab(folder) if not os.path.ismount(place)]:
            yield f"has {waiting[0]} in /etc/fstab, and nothing mounted there for {folder}. Mount it."


def _in_fstab(folder: str) -> list[str]:
    rows = (line.partition("#")[0].split() for line in (disk.read("/etc/fstab") or "").splitlines())
    return [
        row[1] for row in rows if len(row) > 1 and f"{os.path.realpath(folder)}/".startswith(f"{row[1].rstrip('/')}/")
    ]


def _unit(usual: str, folder: str) -> str:
    """The assertion is for a disk that was mounted by hand, and so is missing after a boot."""
    return (
        f"[Unit]\nDescription={folder} as {usual}\nRequiresMountsFor={folder} {mounts.holding(folder)}\n"
        f"AssertPathIsMountPoint={mounts.holding(folder)}\n"
        # By default it would come before the local disks, and its own may be on the network.
        "DefaultDependencies=no\nConflicts=umount.target\nBefore=umount.target\n\n"
        # Or each volume of a pod would be mounted below both paths.
        f"[Mount]\nWhat={folder}\nWhere={usual}\nType=none\nOptions=bind,private,shared\nDirectoryMode=0700\n"
    )


def mount(host: Host, folders: Mapping[str, str]) -> None:
    for usual, folder in folders.items():
        path = f"{layout.UNIT_DIR}/{layout.mount_unit(usual)}"
        os.makedirs(folder, exist_ok=True)
        os.chmod(folder, 0o700 if usual == layout.ETCD_DIR else 0o711)
        host.claim([path])
        disk.write(path, _unit(usual, os.path.realpath(folder)), 0o644)
        run("systemctl", "daemon-reload")
        run("systemctl", "start", layout.mount_unit(usual))
        disk.relabel(usual)
        host.ledger.setdefault("data_dirs", {})[usual] = folder
        host.save()
        host.did("mount", f"{folder} on {usual}")


def unmounted(ledger: Ledger) -> list[str]:
    points = mounts.points()
    return [usual for usual in ledger.get("data_dirs", {}) if os.path.realpath(usual) not in points]


def start(ledger: Ledger) -> None:
    for usual in unmounted(ledger):
        attempt("systemctl", "start", layout.mount_unit(usual), timeout=30)


def unmount(usual: str, folder: str) -> None:
    attempt("systemctl", "stop", layout.mount_unit(usual))
    for path in (usual, folder):
        mounts.remove_if_empty(path)
