"""Everything that the plan needs to know about a host, read in one call that changes nothing."""

from __future__ import annotations

import glob
import os
import platform
import socket
import sys
import time
from typing import Any

from . import (
    cluster_view,
    components,
    credentials,
    disk,
    firewall,
    host_runtimes,
    images,
    kernel,
    layout,
    netlink,
    packages,
    programs,
    reach,
    swap,
    systemd,
)
from .host import read_ledger, wait_for_other_runs
from .process import HostError, which

_TOOLS = (
    *packages.HOLDERS,
    *("containerd", "ctr", "runc", "crictl", "crio", "pinns", "kubeadm", "kubelet", "kubectl"),
)
_SYSCTLS = (
    "net/ipv4/ip_forward",
    "net/ipv6/conf/all/forwarding",
    "net/bridge/bridge-nf-call-iptables",
    "net/bridge/bridge-nf-call-ip6tables",
    "net/ipv4/vs/conntrack",
    "net/ipv4/vs/expire_nodest_conn",
)
# The distribution's services that get in a node's way.
_OTHER_UNITS = (
    *(layout.NETWORK_MANAGER_UNIT, layout.NETWORKD_UNIT, "wicked.service"),
    *("nm-cloud-setup.service", "nm-cloud-setup.timer", "fapolicyd.service"),
)
_RESOLVERS = ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf")


def observe(operation: str = "site") -> dict[str, Any]:
    if os.geteuid() != 0:
        raise HostError("Slipway needs root. Connect as root, or let the user become root.")
    wait_for_other_runs(exclusive=False)
    ledger = read_ledger()
    return {**_machine(), **_network(), **_installed(ledger), **_membership(ledger, operation), "time": time.time()}


def _machine() -> dict[str, Any]:
    return {
        "hostname": socket.gethostname(),
        "machine": platform.machine(),
        "kernel": platform.release(),
        "python": sys.executable,
        "has_systemd": os.path.isdir("/run/systemd/system"),
        "cpus": len(os.sched_getaffinity(0)),
        "memory_mb": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
        "cgroup_version": 2 if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else 1,
        "tools": {name: path for name in _TOOLS if (path := which(name))},
        "package_manager": packages.manager(),
        "can_install": bool(which(packages.manager())),
        "modules": kernel.present_modules(),
        "absent_modules": kernel.absent_modules(),
        "selinux_off": kernel.selinux_off(),
        "swap_steps": swap.pending(),
    }


def _network() -> dict[str, Any]:
    links = netlink.observe()
    routes = links["default_routes"]
    keys = [*_SYSCTLS, *(f"net/ipv6/conf/{route['device']}/accept_ra" for route in routes if route["family"] == 6)]
    resolvers = {path: (disk.read(path) or "").splitlines() for path in _RESOLVERS if os.path.exists(path)}
    guard = firewall.kind()
    return {
        **links,
        "sysctls": {key: kernel.sysctl(key) for key in keys},
        "nameservers": {
            path: [words[1] for words in map(str.split, lines) if words[:1] == ["nameserver"] and len(words) > 1]
            for path, lines in resolvers.items()
        },
        "firewall": guard,
        "openings": firewall.openings(guard),
        "unsaved_rules": guard == "firewalld" and firewall.has_unsaved_rules(),
        "zones": firewall.zones() if guard == "firewalld" else {},
    }


def _file(path: str) -> dict[str, Any]:
    content, mode = disk.read(path) or "", disk.mode_of(path)
    return {"sha256": disk.digest(content), "mode": mode, "content": content if mode & 0o004 else None}


def _installed(ledger: dict[str, Any]) -> dict[str, Any]:
    runtimes = host_runtimes.observe(ledger["files"])
    # Programs are judged by their stamps, and credentials by their certificates.
    paths = {layout.CONTAINERD_CONFIG, layout.CRICTL_CONFIG, *ledger["files"]}
    paths = {
        path
        for path in paths
        if os.path.isfile(path) and not os.access(path, os.X_OK) and not path.startswith(f"{layout.PKI_DIR}/")
    }
    units = {
        unit: {
            "exists": state.get("LoadState", "not-found") != "not-found",
            "active": state.get("ActiveState") == "active",
            "enabled": state.get("UnitFileState") == "enabled",
            "owed": systemd.owed(unit),
        }
        for unit, state in systemd.show(*layout.UNITS, *_OTHER_UNITS).items()
    }
    return {
        "owned": ledger["files"],
        "files": {path: _file(path) for path in paths},
        "programs": programs.intact(ledger),
        "kubeadm_images": ledger.get("kubeadm_images", []),
        "runtimes": runtimes,
        "images": {name: images.kept(runtime) for name, runtime in {**images.OWN_RUNTIMES, **runtimes}.items()},
        "registry_images": ledger.get("registry", {}),
        "registry_password": disk.read(layout.REGISTRY_PASSWORD),
        "containerd_data": bool(set(disk.listing(layout.CONTAINERD_DATA)) - {"lost+found"}),
        "containerd_drop_ins": bool(glob.glob(layout.CONTAINERD_DROP_INS)),
        "cni_configs": [
            name for name in disk.listing(layout.CNI_CONFIG_DIR) if name.endswith((".conf", ".conflist", ".json"))
        ],
        "roots": [f"{layout.ROOTS_DIR}/{name}" for name in disk.listing(layout.ROOTS_DIR)],
        "units": units,
    }


def _membership(ledger: dict[str, Any], operation: str) -> dict[str, Any]:
    node = ledger["node"]
    traces = [layout.KUBELET_CONF, f"{layout.PKI_DIR}/ca.crt", *glob.glob(f"{layout.MANIFESTS_DIR}/*")]
    traces = [path for path in traces if not path.endswith("/lost+found")]
    found = {
        "record": node,
        "resetting": ledger.get("resetting", False),
        "upgrading": ledger.get("upgrading", ""),
        "restoring": ledger.get("restoring", False),
        "last_backup": float(disk.read(layout.LAST_BACKUP) or 0),
        "traces": [path for path in traces if os.path.exists(path)] + [layout.ETCD_DIR] * components.has_etcd_data(),
        "listeners": {} if node else reach.listeners(range(1 << 16)),
        "credentials": credentials.public_view(layout.KUBERNETES_DIR),
        "authorities": credentials.authority_digests(layout.KUBERNETES_DIR),
        "components": {
            name: {
                "inputs": held["inputs"],
                "edits": {
                    path: [disk.read(path), good] for path, good in held["files"].items() if disk.read(path) != good
                },
            }
            for name, held in ledger["components"].items()
        },
    }
    if node and node["master"] and node["joined"] and not found["resetting"]:
        try:
            found["cluster"] = cluster_view.read(node["ips"][0], operation, node["fixed"])
        except HostError as error:
            found["api_trouble"] = str(error)
        if operation in ("status", "upgrade", "backup", "restore"):
            found["etcd"] = cluster_view.of_etcd(node["ips"][0])
        if operation == "status":
            found["ailments"] = cluster_view.ailments(node["ips"][0])
    return found
