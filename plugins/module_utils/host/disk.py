"""Reading files, and replacing them so that a crash leaves the old or the new."""

from __future__ import annotations

import errno
import hashlib
import io
import os
import shutil
from contextlib import suppress
from typing import IO, Any

from ..shared.calls import FileSpec
from .process import attempt


def read(path: str) -> str | None:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape", newline="") as stream:
            return stream.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def listing(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def mode_of(path: str) -> int:
    return os.stat(path).st_mode & 0o7777


def file_digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def differs(file: FileSpec) -> bool:
    return bool(read(file["path"]) != file["content"] or mode_of(file["path"]) != file["mode"])


def write(path: str, content: str, mode: int) -> None:
    write_stream(path, io.BytesIO(content.encode("utf-8", "surrogateescape")), mode)


def write_stream(path: str, source: IO[bytes], mode: int) -> None:
    folder, name = os.path.split(path)
    os.makedirs(folder, mode=0o755, exist_ok=True)
    # The leading dot hides it from the kubelet, which loads every other file among its manifests.
    temp = os.path.join(folder, f".{name}.slipway")
    remove(temp)
    try:
        with open(os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
            target.flush()
            os.fchmod(target.fileno(), mode)
            os.fsync(target.fileno())
    except OSError as error:
        # On a full disk the half would take the last room, and the error names no file.
        remove(temp)
        raise OSError(error.errno, error.strerror, path) from None
    os.replace(temp, path)
    relabel(path)


def move_in(source: str, path: str, mode: int) -> None:
    """Make a file that was sent root's own. On one file system that costs no copy."""
    os.makedirs(os.path.dirname(path), mode=0o755, exist_ok=True)
    with open(source, "rb") as content:
        os.fchown(content.fileno(), os.geteuid(), os.getegid())
        # The login user's folder may have handed an ACL down.
        with suppress(OSError):
            os.removexattr(content.fileno(), "system.posix_acl_access")
        os.fchmod(content.fileno(), mode)
        os.fsync(content.fileno())
        try:
            os.replace(source, path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            write_stream(path, content, mode)
    relabel(path)


def hand_over(path: str) -> None:
    """The login user fetches the file, from a folder that only this user can enter."""
    folder = os.stat(os.path.dirname(path))
    os.chown(path, folder.st_uid, folder.st_gid)


def relabel(path: str) -> None:
    """Without -F, a file that was copied out of an image would keep its container's label."""
    if os.path.exists("/sys/fs/selinux/enforce"):
        attempt("restorecon", "-RF", path)


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def snapshot(paths: list[str]) -> dict[str, Any]:
    """What `restore` needs to put these files back, or to remove those that do not exist yet."""
    return {path: [read(path), mode_of(path)] if os.path.isfile(path) else None for path in paths}


def restore(saved: dict[str, Any]) -> list[str]:
    """Return the files that are not back, each with the reason. Removals go first, for the disk may be full."""
    failed = []
    for path, old in sorted(saved.items(), key=lambda entry: entry[1] is not None):
        try:
            if old is None:
                remove(path)
            elif read(path) != old[0] or mode_of(path) != old[1]:
                write(path, *old)
        except OSError as error:
            failed.append(f"{path} ({error.strerror})")
    return failed
