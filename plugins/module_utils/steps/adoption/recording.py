"""Recording a running node as Slipway's. Files are added beside those that are in use, and nothing is restarted."""

from __future__ import annotations

import os
import tarfile
from collections.abc import Mapping, Sequence

from ...host import binaries, credentials, disk, prior_files
from ...host.ledger import Host
from ...shared import layout
from ...shared.calls import FileSpec
from ...shared.operations.adoption import AddKeys, Adopt
from . import survey

# kubeadm keeps whole copies of etcd's data there.
_KUBEADMS_BACKUPS = f"{layout.KUBERNETES_DIR}/tmp/"


def read_keys(paths: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, path in paths.items() if (text := disk.read(path)) is not None}


def add_keys(host: Host, request: AddKeys) -> None:
    """What a backup, and every later run, looks for under kubeadm's names."""
    host.ledger["adopting"] = request["record"] or {}
    copies: list[FileSpec] = [
        {
            "path": path,
            "content": disk.read(source) or "",
            "mode": 0o644 if path.endswith(".crt") else 0o600,
            "needs": None,
        }
        for path, source in request["copies"].items()
    ]
    host.save()
    host.write([*copies, *request["files"]])


def adopt(host: Host, request: Adopt) -> None:
    """The record comes last. Until then every other playbook takes the host for someone else's."""
    ledger = host.ledger
    if "adopted_files" not in ledger:
        files = _installers_files(request)
        _keep_copy(files)
        ledger["adopted_files"] = files
    # The kubelet's folder and the pods' logs now belong to a node of Slipway's.
    taken = tuple(f"{os.path.realpath(folder)}/" for folder in (layout.KUBELET_DIR, *prior_files.POD_LOGS))
    ledger["prior_files"] = [path for path in ledger.get("prior_files", ()) if not path.startswith(taken)]
    ledger["adopting"] = request["record"] or {}
    host.save()
    host.write(request["files"])
    _link_roots_kubeconfig(host)
    for name, program in request["programs"].items():
        binaries.take_over(host, name, program["path"], program["version"])
    ledger["components"] = {
        name: {"inputs": digest, "files": {path: disk.read(path) for path in layout.generated_files(name)}}
        for name, digest in request["inputs"].items()
    }
    ledger.update(adopted=request["adopted"], kubeadm_images=request["kubeadm_images"])
    if request["record"]:
        ledger.update(node={**request["record"], "joined": True}, ca=credentials.ca_digest(), socket=request["socket"])
    if request["member"]:
        ledger["member"] = {**request["member"], "joined": True}
    del ledger["adopting"]
    host.save()
    # The files that it wrote are Slipway's own notes.
    host.actions[:] = ["adopt the host"]


def _link_roots_kubeconfig(host: Host) -> None:
    """A copy of admin.conf would keep its endpoint and its certificate when those change."""
    path = layout.ROOT_KUBECONFIG
    if os.path.isfile(path) and not os.path.islink(path) and disk.read(path) == disk.read(layout.ADMIN_CONF):
        host.ledger["files"] = sorted({*host.ledger["files"], path})
        disk.remove(path)
        os.symlink(layout.ADMIN_CONF, path)


def _installers_files(request: Adopt) -> list[str]:
    """Those of a package are not among them, and stay its own."""
    found = [*request["others"], *(f"{layout.UNIT_DIR}/{unit}" for unit in request["adopted"]["units"])]
    if request["record"]:
        found += [path for path in survey.drop_ins() if path.startswith(f"{layout.UNIT_DIR}/{layout.KUBELET_UNIT}.d/")]
        found += [f"{layout.BIN_DIR}/{name}" for name in request["programs"]]
        for top, folders, names in os.walk(layout.KUBERNETES_DIR):
            links = [name for name in folders if os.path.islink(f"{top}/{name}")]
            found += [f"{top}/{name}" for name in (*names, *links)]
    return [path for path in dict.fromkeys(found) if os.path.lexists(path)]


def _keep_copy(files: Sequence[str]) -> None:
    """For the way back."""
    kept = [path for path in files if not path.startswith((_KUBEADMS_BACKUPS, layout.BIN_DIR))]
    os.makedirs(layout.STATE_DIR, exist_ok=True)
    with open(os.open(layout.BEFORE_ADOPTION, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
        with tarfile.open(fileobj=stream, mode="w") as tar:
            for path in filter(os.path.lexists, (*kept, *layout.generated_files("kubelet"))):
                tar.add(path, recursive=False)
        os.fsync(stream.fileno())
