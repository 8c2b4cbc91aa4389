"""Installing binaries from their upstream files, and noticing when they were touched."""

from __future__ import annotations

import os
import tarfile

from ..shared import calls, layout
from ..shared.errors import HostError
from . import disk, process, systemd
from .ledger import Host, Ledger


def verify(item: calls.Sent) -> None:
    if disk.file_digest(item["source"]) != item["sha256"]:
        raise HostError(f"{item['name']} arrived damaged: its SHA-256 is not {item['sha256']}. Run again.")


def install(host: Host, binary: calls.SentBinary) -> None:
    """The caller has verified the binary's file."""
    if binary["unit"]:
        systemd.owe(binary["unit"], "restart")
    if binary["archive"]:
        paths = _unpack(host, binary)
    else:
        paths = [f"{binary['folder']}/{binary['name']}"]
        host.claim(paths)
        disk.move_in(binary["source"], paths[0], 0o755)
    if binary["name"] == "kubeadm":
        host.ledger["kubeadm_images"] = images_of(layout.KUBEADM, binary["version"])
    # Calico and Flannel put their own builds of some CNI plugins in place, so those need only exist.
    stamps = {path: [] if binary["name"] == "cni-plugins" else _stamp(path) for path in paths}
    host.ledger["programs"][binary["name"]] = {"version": binary["version"], "files": stamps}
    host.save()
    host.did("install", f"{binary['name']} {binary['version']}")


def take_over(host: Host, name: str, path: str, version: str) -> None:
    """Record a binary that the host has. One from a package gets a link, which an upgrade replaces."""
    own = f"{layout.BIN_DIR}/{name}"
    host.claim([own])
    if not os.path.lexists(own):
        os.symlink(path, own)
    if version:
        host.ledger["programs"][name] = {"version": version, "files": {own: _stamp(own)}}


def images_of(kubeadm: str, version: str) -> list[str]:
    return process.run(kubeadm, "config", "images", "list", f"--kubernetes-version=v{version}").split()


def intact(ledger: Ledger) -> dict[str, str]:
    """The version of each binary that is as it was installed. Size and time tell that without reading 300 MB."""
    return {
        name: entry["version"]
        for name, entry in ledger["programs"].items()
        if all(_stamp(path) == stamp if stamp else os.path.exists(path) for path, stamp in entry["files"].items())
    }


def _stamp(path: str) -> list[int] | None:
    return [os.path.getsize(path), int(os.path.getmtime(path)), disk.mode_of(path)] if os.path.isfile(path) else None


def _unpack(host: Host, binary: calls.SentBinary) -> list[str]:
    """Only executables are taken, and only by their last name, so that no entry can leave the folder."""
    paths = []
    with tarfile.open(binary["source"]) as archive:
        for member in archive:
            folders = binary["members"] or {member.name: binary["folder"]}
            path = f"{folders.get(member.name)}/{os.path.basename(member.name)}"
            is_wanted = member.name in folders and member.isfile() and member.mode & 0o100
            content = archive.extractfile(member) if is_wanted else None
            # A CNI plugin that the host already has belongs to someone else.
            if content and (path in host.ledger["files"] or not os.path.exists(path)):
                host.claim([path])
                disk.write_stream(path, content, 0o755)
                paths.append(path)
    return paths
