"""Installing programs from their upstream files, and noticing when they were touched."""

from __future__ import annotations

import os
import tarfile

from ..shared import layout
from ..shared.calls import Sent, SentBinary
from ..shared.errors import HostError
from . import disk, systemd
from .ledger import Host, Ledger
from .process import run


def verify(item: Sent) -> None:
    if disk.file_digest(item["source"]) != item["sha256"]:
        raise HostError(f"{item['name']} arrived damaged: its SHA-256 is not {item['sha256']}. Run again.")


def install(host: Host, program: SentBinary) -> None:
    verify(program)
    if program["unit"]:
        systemd.owe(program["unit"], "restart")
    if program["archive"]:
        paths = _unpack(host, program)
    else:
        paths = [f"{program['folder']}/{program['name']}"]
        host.claim(paths)
        disk.move_in(program["source"], paths[0], 0o755)
    if program["name"] == "kubeadm":
        host.ledger["kubeadm_images"] = images_of(layout.KUBEADM, program["version"])
    # Calico and Flannel put their own builds of some CNI plugins in place, so those need only exist.
    stamps = {path: [] if program["name"] == "cni-plugins" else _stamp(path) for path in paths}
    host.ledger["programs"][program["name"]] = {"version": program["version"], "files": stamps}
    host.save()
    host.did("install", f"{program['name']} {program['version']}")


def images_of(kubeadm: str, version: str) -> list[str]:
    return run(kubeadm, "config", "images", "list", f"--kubernetes-version=v{version}").split()


def intact(ledger: Ledger) -> dict[str, str]:
    """The version of each program that is as it was installed. Size and time tell that without reading 300 MB."""
    return {
        name: held["version"]
        for name, held in ledger["programs"].items()
        if all(_stamp(path) == stamp if stamp else os.path.exists(path) for path, stamp in held["files"].items())
    }


def _stamp(path: str) -> list[int] | None:
    return [os.path.getsize(path), int(os.path.getmtime(path)), disk.mode_of(path)] if os.path.isfile(path) else None


def _unpack(host: Host, program: SentBinary) -> list[str]:
    """Only executables are taken, and only by their last name, so that no entry can leave the folder."""
    paths = []
    with tarfile.open(program["source"]) as archive:
        for member in archive:
            folders = program["members"] or {member.name: program["folder"]}
            path = f"{folders.get(member.name)}/{os.path.basename(member.name)}"
            is_wanted = member.name in folders and member.isfile() and member.mode & 0o100
            content = archive.extractfile(member) if is_wanted else None
            # A CNI plugin that the host already has belongs to someone else.
            if content and (path in host.ledger["files"] or not os.path.exists(path)):
                host.claim([path])
                disk.write_stream(path, content, 0o755)
                paths.append(path)
    return paths
