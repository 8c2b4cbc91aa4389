"""A host's share of the support bundle. Only what is listed here is read, and the controller then takes secrets out."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from contextlib import suppress

from ...cluster import kube
from ...host import disk, systemd
from ...host.process import attempt
from ...shared import layout
from ...shared.operations.examination import Collect

_FILES = (
    *("/etc/os-release", "/etc/resolv.conf", layout.SYSCTL_CONFIG, layout.CONTAINERD_CONFIG),
    *(layout.KUBEADM_CONFIG, layout.KUBELET_CONFIG, layout.KUBELET_FLAGS),
    *(layout.BALANCER_CONFIG, layout.IPVS_CONFIG, layout.LOAD_BALANCER_CONFIG, layout.FIREWALL_CONFIG),
    *map(layout.manifest_path, layout.STATIC_PODS),
)
_COMMANDS = {
    "kernel": ("uname", "--all"),
    "kubelet-version": ("kubelet", "--version"),
    "containerd-version": ("containerd", "--version"),
    "crio-version": ("crio", "--version"),
    "units": (
        "systemctl",
        "list-units",
        "--all",
        "--no-pager",
        "slipway-*",
        "kubelet*",
        "containerd*",
        "crio*",
        "etcd*",
    ),
    "disks": ("df", "--human-readable", "--local", "--exclude-type=overlay", "--exclude-type=tmpfs"),
    "addresses": ("ip", "address"),
    "routes": ("ip", "route", "show", "table", "main"),
    "firewall": ("nft", "list", "table", *layout.FIREWALL_TABLE.split()),
}
# The backup's unit is left out, for it logs what the user's own command prints.
_JOURNALS = (*(unit for unit in layout.UNITS if unit.endswith(".service")), "slipway-renew.service")
# Any other pod's log is the user's.
_PODS = (*layout.STATIC_PODS, "kube-proxy", "coredns", "calico-node", "cilium", "kube-flannel-ds")
# Objects' tables show no spec, and so no variable or argument that could be a secret.
_TABLES = {
    "nodes": ("get", "nodes", "--output=wide"),
    "pods": ("get", "pods", "--all-namespaces", "--output=wide"),
    "events": ("get", "events", "--all-namespaces", "--sort-by=.lastTimestamp"),
    "version": ("version",),
}


def _tail(text: str, most_bytes: int) -> str:
    """Whole lines only, since half a secret would no longer be known for one."""
    data = text.encode()
    return text if len(data) <= most_bytes else data[-most_bytes:].partition(b"\n")[2].decode()


def _log_file(path: str, most_bytes: int) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - most_bytes - 1))
        return file.read(most_bytes + 1).decode(errors="replace")


def _texts(request: Collect) -> Iterator[tuple[str, str]]:
    for path in _FILES:
        yield path.lstrip("/"), disk.read(path) or ""
    for name, command in _COMMANDS.items():
        yield f"commands/{name}.txt", attempt(*command, timeout=5).stdout
    for name, words in _TABLES.items() if request["has_api"] else ():
        yield f"cluster/{name}.txt", attempt(*kube.KUBECTL, *words, timeout=15).stdout
    for unit, shown in systemd.show(*_JOURNALS).items():
        if shown.get("LoadState") == "loaded":
            journal = ("journalctl", f"--unit={unit}", "--lines=2000", "--output=short-iso", "--no-pager")
            yield f"logs/{unit}.log", attempt(*journal, timeout=10).stdout
    for pod in _PODS:
        with suppress(OSError):
            paths = sorted(glob.glob(f"/var/log/pods/kube-*_{pod}-*/*/*.log"), key=os.path.getmtime, reverse=True)
            for name, path in zip((pod, f"{pod}.previous"), paths):
                yield f"logs/{name}.log", _log_file(path, request["most_bytes"])


def collect(request: Collect) -> dict[str, str]:
    """The short texts stay whole, and the long ones share the room that is left."""
    texts = sorted(((name, text) for name, text in _texts(request) if text), key=lambda entry: len(entry[1]))
    room = request["most_bytes"]
    kept = {}
    for place, (name, text) in enumerate(texts):
        share = room // (len(texts) - place)
        # The end of a configuration could hold a value without the name that shows it to be secret.
        if f"/{name}" in _FILES and len(text.encode()) > share:
            continue
        kept[name] = _tail(text, share) if share else ""
        room -= len(kept[name].encode())
    return kept
