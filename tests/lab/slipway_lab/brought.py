"""Upstream's programs that no package offers, for those who bring them in the folder SLIPWAY_LAB_PROGRAMS."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .system import LabError, run

VARIABLE = "SLIPWAY_LAB_PROGRAMS"
# Calico's scripts and templates, laid out as in its image. Their names mean nothing outside it.
CALICO_FILES = "filesystem"
NEEDS = {
    "calico": (
        *("calico-node", "mountns", CALICO_FILES, "calico", "install"),
        *("kube-controllers", "check-status", "wrapper"),
    ),
    "flannel": ("flanneld", "install-conf", "flannel"),
    "metrics-server": ("metrics-server",),
    "metallb": ("controller", "speaker"),
    "local-path": ("local-path-provisioner",),
    "node-local-dns": ("node-cache",),
    "crio": ("crio", "pinns"),
    "containerd": ("containerd", "containerd-shim-runc-v2", "ctr"),
    "etcd": ("etcd", "etcdctl", "etcdutl"),
}
_MANIFESTS = {"calico": "calico*.yaml", "flannel": "kube-flannel*.yml", "metrics-server": "components.yaml"}
_MANIFESTS |= {"metallb": "metallb-native.yaml", "local-path": "local-path-storage.yaml"}


def _entries() -> list[Path]:
    """Subfolders let several versions of one program stand side by side."""
    if not os.environ.get(VARIABLE):
        return []
    top = Path(os.environ[VARIABLE]).expanduser().absolute()
    if not top.is_dir():
        raise LabError(f"{VARIABLE}={top} is not a folder.")
    inner = [folder for folder in top.iterdir() if folder.is_dir() and folder.name != CALICO_FILES]
    found = (path for folder in (top, *sorted(inner)) for path in sorted(folder.iterdir()))
    return [path for path in found if path.is_dir() == (path.name == CALICO_FILES)]


def find(name: str) -> Path | None:
    return next((path for path in _entries() if path.name == name), None)


def manifest(part: str) -> Path | None:
    folders = [Path(os.environ[name]).expanduser() for name in (VARIABLE, "SLIPWAY_UPSTREAM_DIR") if os.getenv(name)]
    patterns = [f"{below}{_MANIFESTS[part]}" for below in ("", "*/") if part in _MANIFESTS]
    return next((path.absolute() for top in folders for each in patterns for path in sorted(top.glob(each))), None)


def lacking(part: str) -> list[str]:
    absent = [name for name in NEEDS[part] if not find(name)]
    return [*absent, _MANIFESTS[part]] if part in _MANIFESTS and not manifest(part) else absent


def programs(part: str) -> dict[str, Path]:
    """All of them, or none."""
    return {} if lacking(part) else {name: path for name in NEEDS[part] if (path := find(name))}


def version(program: Path) -> str:
    found = re.search(r"\d+\.\d+\.\d+", run(program, "--version"))
    if not found:
        raise LabError(f"{program} --version gives no version. Build it with its release's.")
    return found.group()


def of_minor(part: str, wanted: str) -> dict[str, Path]:
    """The programs of the same minor release as `wanted`, each beside the first."""
    first, minor = NEEDS[part][0], wanted.split(".")[:2]
    for path in (path for path in _entries() if path.name == first and version(path).split(".")[:2] == minor):
        found = {name: path.with_name(name) for name in NEEDS[part]}
        if absent := [name for name, each in found.items() if not each.is_file()]:
            raise LabError(f"{path} needs {' and '.join(absent)} beside it.")
        return found
    return {}


def require(part: str, kubernetes: str) -> None:
    absent = lacking(part)
    if part == "crio" and not absent and not of_minor(part, kubernetes):
        absent = [f"a crio of the same minor as Kubernetes {kubernetes}"]
    if absent:
        raise LabError(f"{part} needs {', '.join(absent)} in the folder {VARIABLE}. See docs/develop/lab.md.")


def stamp() -> list[tuple[str, int, int]]:
    """Changes when any of them does."""
    inner = [file for folder in _entries() if folder.is_dir() for file in sorted(folder.rglob("*"))]
    paths = [*_entries(), *inner, *filter(None, map(manifest, _MANIFESTS))] if _entries() else []
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
