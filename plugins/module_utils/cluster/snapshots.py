"""Taking a snapshot of etcd, and packing it with the cluster's keys as a backup."""

from __future__ import annotations

import base64
import glob
import gzip
import hashlib
import io
import json
import os
import tarfile
import time
from contextlib import suppress
from typing import IO, Any

from ..host import credentials, disk
from ..host.ledger import Ledger
from ..host.process import attempt
from ..shared import calls, convergence, etcd_members, layout
from ..shared.errors import HostError
from . import etcd

FORMAT = 1
MANIFEST = "backup.json"
DATABASE = "etcd.db"
_SUM_SIZE = 32
_NOTE = "/slipway/last-backup"
# Upstream's images of 3.5 have no etcdutl, and the etcdctl of 3.6 cannot restore. That of 3.6.4 has neither.
_TOOLS = ("/usr/local/bin/etcdutl", "/usr/local/bin/etcdctl")
WAY_OUT = "Set slipway_etcd_version to a later patch release of the same minor, for 3.6 to 3.6.6 or later."


def take(ledger: Ledger, path: str) -> tuple[dict[str, Any], dict[str, str]]:
    """Write the snapshot to `path`. Return the backup's manifest, and the keys that belong with it."""
    node = ledger["node"]
    files = credentials.authorities(layout.KUBERNETES_DIR)
    client = etcd.nearest(ledger)
    settings = dict(node["fixed"])
    if ledger.get("changing", {}).get("encryption"):
        # Whichever way it changes, some Secrets may need the key.
        settings["encrypt_secrets"] = str(layout.ENCRYPTION in files).lower()
    encrypted = settings.get("encrypt_secrets") == "true"
    needed = etcd_members.shared_files(etcd_members.kind(node["fixed"]), encrypted=encrypted)
    if missing := [name for name in needed if name not in files]:
        raise HostError(f"It lacks {', '.join(missing)}, without which no backup can be restored. Run site.yml.")
    status = client.call("maintenance/status", {})
    # A try whose connection was lost may still be writing to the file of this name.
    disk.remove(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as database:
        for message in client.stream("maintenance/snapshot"):
            database.write(base64.b64decode(message.get("blob", "")))
    if not is_whole(path):
        raise HostError("etcd's snapshot was cut off: it does not end in its own checksum. Run again.")
    digests = {name: convergence.digest(text) for name, text in files.items()}
    facts = {
        "format": FORMAT,
        "created": int(time.time()),
        "master": node["name"],
        "settings": settings,
        "upgrading": ledger.get("upgrading"),
        "etcd": {"version": status["version"], "revision": int(status["header"]["revision"])},
        "sha256": {**digests, DATABASE: disk.file_digest(path)},
    }
    return facts, files


def is_whole(path: str) -> bool:
    """etcd ends a snapshot with the SHA-256 of all before."""
    digest = hashlib.sha256()
    left = os.path.getsize(path) - _SUM_SIZE
    with open(path, "rb") as database:
        while left > 0 and (block := database.read(min(left, 1 << 20))):
            digest.update(block)
            left -= len(block)
        return database.read() == digest.digest()


def pack(stream: IO[bytes], facts: dict[str, Any], files: dict[str, str], database: str) -> None:
    """The snapshot goes last, so that the keys can be read without it."""

    def add(name: str, size: int, content: IO[bytes]) -> None:
        entry = tarfile.TarInfo(name)
        entry.size = size
        entry.mode = 0o600
        entry.mtime = facts["created"]
        tar.addfile(entry, content)

    with gzip.GzipFile("", "wb", 1, stream) as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
        for name, text in {MANIFEST: json.dumps(facts, indent=1), **files}.items():
            add(name, len(text.encode()), io.BytesIO(text.encode()))
        with open(database, "rb") as content:
            add(DATABASE, os.path.getsize(database), content)


def note(ledger: Ledger) -> None:
    """Note the backup's time for `status`: in etcd for when this master is down, and here for when etcd is."""
    now = str(int(time.time()))
    disk.write(layout.LAST_BACKUP, now, 0o644)
    if etcd_members.kind(ledger["node"]["fixed"]) != etcd_members.EXTERNAL:
        with suppress(HostError):
            etcd.nearest(ledger).put(_NOTE, now)


def last_backup_time(client: etcd.Etcd) -> float:
    entries = client.call("kv/range", {"key": etcd.encoded(_NOTE), "serializable": True}, timeout=3).get("kvs", ())
    return max((float(base64.b64decode(entry["value"])) for entry in entries), default=0)


def find_restore_tool(root: str) -> str | None:
    """Each tool is asked, for an etcdctl that cannot restore still prints some help, and succeeds."""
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


def restore_warning_for(node: calls.NodeRecord) -> str:
    """Where etcd is apart, this master may not have its image."""
    return restore_warning(node["ips"][0]) if etcd_members.kind(node["fixed"]) == etcd_members.STACKED else ""


def restore_warning(ip: str, processes: str = "/proc") -> str:
    """Why the image of this master's member may not restore a backup. Empty if it can."""
    root = _root_of_member(ip, processes)
    if root is None:
        return "etcd's process was not found, so it is not known whether its image can restore this backup."
    if find_restore_tool(root) is None:
        return f"The backup is intact, but etcd's image has no tool to restore it. A restore needs another. {WAY_OUT}"
    return ""
