"""Reading a host of a cluster that Slipway did not build, and recording it as Slipway's."""

import glob
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

from ..cluster import etcd, kube
from ..host import binaries, credentials, disk, prior_files, systemd
from ..host.ledger import Host
from ..host.process import attempt, run, which
from ..shared import calls, etcd_members, k8s, layout
from ..shared.errors import HostError
from ..shared.operations.adoption import AddKeys, Adopt, Answers, Program, Questions, SeenFile, Survey
from ..shared.version import Version
from . import cluster_view, etcd_upkeep

_VERSION_WORDS = {
    "kubeadm": ("version", "--output=short"),
    "kubelet": ("--version",),
    "kubectl": ("version", "--client"),
}
_CERTIFICATE_FLAGS = ("cert-file", "peer-cert-file", "trusted-ca-file", "peer-trusted-ca-file")
_PUBLIC_KINDS = (".yaml", ".yml", ".json", ".crt", ".pem")
_SECRET = re.compile(r"""PRIVATE KEY|(token|password|secret|key-data)["']?\s*:\s*\S|://[^/\s]+:[^/\s]+@""", re.I)
_MOST_FILES = 20
_MOST_BYTES = 200_000
# Those who label a node for a person.
_BY_HAND = ("kubectl", "kubelet", "kubeadm")
# kubeadm keeps whole copies of etcd's data there.
_KUBEADMS_BACKUPS = f"{layout.KUBERNETES_DIR}/tmp/"


def survey(_: None) -> Survey:
    kubelet = systemd.command(layout.KUBELET_UNIT)[0]
    programs = _programs(kubelet)
    kubeadm = programs.get("kubeadm")
    flags = etcd_upkeep.service_flags() if systemd.is_active(layout.ETCD_UNIT) else {}
    # Under Docker the service is only its client.
    flags = flags if "advertise-client-urls" in flags and _etcd_version() else {}
    folder = os.path.dirname(flags.get("trusted-ca-file", "/nonexistent/"))
    return {
        "programs": programs,
        "kubeadm_images": binaries.images_of(kubeadm["path"], kubeadm["version"]) if kubeadm else [],
        "kubelet": kubelet,
        "kubelet_config": disk.read(dict(k8s.flags_in(kubelet)).get("config", "")) or "",
        "drop_ins": [os.path.basename(path) for path in drop_ins() if "ExecStart=" in (disk.read(path) or "")],
        "manifests": {os.path.basename(path): disk.read(path) or "" for path in glob.glob(f"{layout.MANIFESTS_DIR}/*")},
        "pki_dir": os.path.realpath(layout.PKI_DIR),
        "etcd_flags": flags,
        "etcd_version": _etcd_version() if flags else "",
        "etcd_certificates": {
            name: credentials.certificates_in(disk.read(flags[name]) or "")
            for name in _CERTIFICATE_FLAGS
            if name in flags
        },
        "etcd_ca_key": next(filter(os.path.isfile, (f"{folder}/ca-key.pem", f"{folder}/ca.key")), ""),
        "answers": None,
        "trouble": "",
    }


def drop_ins() -> list[str]:
    return attempt("systemctl", "show", "--property=DropInPaths", "--value", layout.KUBELET_UNIT).stdout.split()


def _programs(kubelet: list[str]) -> dict[str, Program]:
    found: dict[str, Program] = {}
    for name, words in _VERSION_WORDS.items():
        running = kubelet[:1] if name == "kubelet" else []
        path = next(filter(os.path.isfile, (f"{layout.BIN_DIR}/{name}", *running, which(name) or "")), None)
        if path and (version := Version.find(attempt(path, *words, timeout=30).stdout)):
            found[name] = {"path": path, "version": str(version)}
    return found


def _etcd_version() -> str:
    program = next(iter(systemd.command(layout.ETCD_UNIT)[0]), "")
    found = Version.find(attempt(program, "--version").stdout) if os.path.basename(program) == "etcd" else None
    return str(found or "")


def answer(questions: Questions) -> Answers:
    ip = questions["ip"]
    client = partial(etcd.Etcd, questions["etcd"])
    live = cluster_view.read(ip, (), {"etcd": etcd_members.EXTERNAL}, client)
    # Someone else's etcd need not tell.
    with suppress(HostError):
        live = replace(live, members=client(etcd.client_tls(questions["etcd_files"])).members())
    api = kube.Api(server=f"https://{layout.host_port(ip, layout.API_PORT)}", patience=0)
    has_proxy = api.get(f"{kube.SYSTEM_APPS}/daemonsets/kube-proxy") is not None
    return {
        "stock": _stock_manifests(questions["kubeadm_config"]),
        "files": {path: _seen(path) for given in questions["paths"] for path in _files_at(given)},
        "live": asdict(live),
        "automatic_labels": {node["metadata"]["name"]: _automatic_labels(node) for node in api.items(kube.NODES)},
        "cluster_configuration": api.config_map("kubeadm-config").get("ClusterConfiguration", ""),
        "kube_proxy": api.config_map("kube-proxy") if has_proxy else {},
    }


def _stock_manifests(documents: Sequence[k8s.Object]) -> dict[str, str]:
    kubeadm = which("kubeadm")
    if kubeadm is None:
        raise HostError("kubeadm is not on it. Install the cluster's version of it")
    with tempfile.TemporaryDirectory(dir="/run") as folder:
        disk.write(f"{folder}/config", "\n---\n".join(map(json.dumps, documents)), 0o600)
        for phase in (("control-plane", "all"), ("etcd", "local")):
            where = {"KUBEADM_INIT_DRYRUN_DIR": folder}
            run(kubeadm, "init", "phase", *phase, "--dry-run", f"--config={folder}/config", env=where)
        paths = glob.glob(f"{folder}/**/*.yaml", recursive=True)
        return {os.path.basename(path): disk.read(path) or "" for path in paths}


def _files_at(path: str) -> list[str]:
    inside = [f"{top}/{name}" for top, _, names in os.walk(path) for name in names]
    return [path] if os.path.isfile(path) else sorted(filter(os.path.isfile, inside))[:_MOST_FILES]


def _seen(path: str) -> SeenFile:
    is_public = path.endswith(_PUBLIC_KINDS) and os.path.getsize(path) < _MOST_BYTES
    text = disk.read(path) if is_public else None
    return {"sha256": disk.file_digest(path), "content": None if text is None or _SECRET.search(text) else text}


def _automatic_labels(node: k8s.Object) -> list[str]:
    managed = node["metadata"].get("managedFields", ())
    entries = [entry for entry in managed if not entry["manager"].startswith(_BY_HAND)]
    return [name[2:] for entry in entries for name in entry["fieldsV1"].get("f:metadata", {}).get("f:labels", ())]


def read_keys(paths: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, path in paths.items() if (text := disk.read(path)) is not None}


def add_keys(host: Host, request: AddKeys) -> None:
    """Write what a backup, and every later run, looks for under kubeadm's names."""
    host.ledger["adopting"] = request["record"] or {}
    copies: list[calls.FileSpec] = []
    for path, source in request["copies"].items():
        mode = 0o644 if path.endswith(".crt") else 0o600
        copies.append({"path": path, "content": disk.read(source) or "", "mode": mode, "needs": None})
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
    """The files that the former installer wrote. A package's files are not among them, and stay its own."""
    found = [*request["others"], *(f"{layout.UNIT_DIR}/{unit}" for unit in request["adopted"]["units"])]
    if request["record"]:
        found += [path for path in drop_ins() if path.startswith(f"{layout.UNIT_DIR}/{layout.KUBELET_UNIT}.d/")]
        found += [f"{layout.BIN_DIR}/{name}" for name in request["programs"]]
        for top, folders, names in os.walk(layout.KUBERNETES_DIR):
            links = [name for name in folders if os.path.islink(f"{top}/{name}")]
            found += [f"{top}/{name}" for name in (*names, *links)]
    return [path for path in dict.fromkeys(found) if os.path.lexists(path)]


def _keep_copy(files: Sequence[str]) -> None:
    """Archive the installer's files, so that the adoption can be undone."""
    kept = [path for path in files if not path.startswith((_KUBEADMS_BACKUPS, layout.BIN_DIR))]
    os.makedirs(layout.STATE_DIR, exist_ok=True)
    with open(os.open(layout.BEFORE_ADOPTION, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
        with tarfile.open(fileobj=stream, mode="w") as tar:
            for path in filter(os.path.lexists, (*kept, *layout.generated_files("kubelet"))):
                tar.add(path, recursive=False)
        os.fsync(stream.fileno())
