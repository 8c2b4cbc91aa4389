"""Everything that the plan needs to know about a host, read in one call that changes nothing."""

from __future__ import annotations

import glob
import json
import os
import platform
import socket
import sys
import time
from collections.abc import Container, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from ..cluster import etcd, kube_vip, lock, static_pods
from ..host import (
    backup_folder,
    binaries,
    credentials,
    data_dirs,
    disk,
    kernel,
    packages,
    permissions,
    selinux,
    swap,
    systemd,
    units,
)
from ..host.ledger import Ledger, read_ledger, wait_for_other_runs
from ..host.process import require_root, which
from ..network import firewall, netlink, reach
from ..runtime import host_runtimes, images
from ..shared import calls, convergence, etcd_members, layout, package_names
from ..shared.errors import HostError
from ..shared.runtimes import RUNTIMES
from ..shared.state import Detail, FileState, HostRuntime, HostState, Record, Unit
from . import backup, cluster_view, components, member_repair
from . import rotating as rotation_record

_TOOLS = (
    *package_names.PACKAGES,
    *("containerd", "ctr", "runc", "crictl", "crio", "pinns", "kubeadm", "kubelet", "kubectl"),
)
_SYSCTLS = (
    *layout.KUBELET_SYSCTLS,
    *layout.INOTIFY_SYSCTLS,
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
_NOTABLE_WAIT = 0.2
_RESOLVERS = ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf")


def claim_lock(request: calls.Claim) -> calls.LockHolder | None:
    """Take or renew the cluster's lock as `observe` does. Return the other run that has it, if one has."""
    require_root()
    return lock.claim(request)


def observe(request: calls.Observe) -> dict[str, Any]:
    """Return a `HostState` as a mapping, with the host's time; or only the `holder` of the lock, if another has it."""
    require_root()
    if request["claim"] and (holder := lock.claim(request["claim"])):
        return {"holder": holder}
    began = time.monotonic()
    wait_for_other_runs(exclusive=False)
    has_waited = time.monotonic() - began > _NOTABLE_WAIT
    ledger = read_ledger()
    state = _machine(request["sysctls"])
    state = replace(state, volume_dir=selinux.volume_dir(request["volume_dir"]))
    state = _with_installed(state, ledger)
    state = _with_membership(state, ledger)
    state = _with_backups(state, request["details"])
    state = _with_cluster(state, ledger, request["details"])
    answer = {**asdict(state), "time": time.time(), "has_waited": has_waited}
    config = state.files.get(layout.CONTAINERD_CONFIG)
    if config and config["content"] is None:
        # A host's Python may have no reader of TOML.
        answer["secret_containerd_config"] = disk.read(layout.CONTAINERD_CONFIG)
    return answer


def _machine(sysctls: Sequence[str]) -> HostState:
    routes = netlink.default_routes()
    active_firewall = firewall.kind()
    keys = [
        *_SYSCTLS,
        *sysctls,
        *(f"net/ipv6/conf/{route['device']}/accept_ra" for route in routes if route["family"] == 6),
    ]
    resolvers = {path: (disk.read(path) or "").splitlines() for path in _RESOLVERS if os.path.exists(path)}
    return HostState(
        hostname=socket.gethostname(),
        machine=platform.machine(),
        kernel=platform.release(),
        python=sys.executable,
        has_systemd=os.path.isdir("/run/systemd/system"),
        has_old_cpu=kernel.lacks_x86_64_v2(),
        cpus=len(os.sched_getaffinity(0)),
        memory_mb=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
        cgroup_version=2 if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else 1,
        skew=0,
        tools={name: path for name in _TOOLS if (path := which(name))},
        package_manager=packages.manager(),
        can_install=bool(which(packages.manager())),
        modules=kernel.present_modules(),
        absent_modules=kernel.absent_modules(),
        selinux_off=selinux.booleans_off(),
        swap_steps=swap.pending(),
        addresses=netlink.addresses(),
        default_routes=routes,
        sysctls={key: kernel.sysctl(key) for key in keys},
        read_only_sysctls=[key for key in (*layout.INOTIFY_SYSCTLS, *sysctls) if kernel.is_read_only(key)],
        nameservers={
            path: [fields[1] for fields in map(str.split, lines) if fields[:1] == ["nameserver"] and len(fields) > 1]
            for path, lines in resolvers.items()
        },
        firewall=active_firewall,
        openings=firewall.openings(active_firewall),
        unsaved_rules=active_firewall == "firewalld" and firewall.has_unsaved_rules(),
        zones=firewall.zones() if active_firewall == "firewalld" else {},
    )


def _file(path: str) -> FileState:
    content = disk.read(path) or ""
    mode = disk.mode_of(path)
    return {"sha256": convergence.digest(content), "mode": mode, "content": content if mode & 0o004 else None}


def _with_installed(state: HostState, ledger: Ledger) -> HostState:
    runtimes = host_runtimes.observe(ledger["files"])
    installed = {name: HostRuntime(socket=runtime.socket) for name, runtime in RUNTIMES.items() if runtime.binaries}
    # Binaries are judged by their stamps, and keys by their certificates.
    paths = {
        path
        for path in (layout.CONTAINERD_CONFIG, layout.CRICTL_CONFIG, *ledger["files"])
        if os.path.isfile(path) and not os.access(path, os.X_OK) and not path.endswith(".key")
    }
    return replace(
        state,
        owned=ledger["files"],
        files={path: _file(path) for path in paths},
        binaries=binaries.intact(ledger),
        kubeadm_images=ledger.get("kubeadm_images", []),
        runtimes=runtimes,
        images={name: images.kept(runtime) for name, runtime in {**installed, **runtimes}.items()},
        registry_images=ledger.get("registry", {}),
        registry_password=disk.read(layout.REGISTRY_PASSWORD),
        has_old_haproxy="haproxy" in state.tools and units.has_old_haproxy(),
        data_dirs=ledger.get("data_dirs", {}),
        unmounted=data_dirs.unmounted(ledger),
        containerd_data=bool(set(disk.listing(layout.CONTAINERD_DATA)) - {"lost+found"}),
        containerd_drop_ins=bool(glob.glob(layout.CONTAINERD_DROP_INS)),
        cni_configs=[
            name for name in disk.listing(layout.CNI_CONFIG_DIR) if name.endswith((".conf", ".conflist", ".json"))
        ],
        roots=[f"{layout.ROOTS_DIR}/{name}" for name in disk.listing(layout.ROOTS_DIR)],
        units={
            unit: Unit(
                exists=shown.get("LoadState", "not-found") != "not-found",
                active=shown.get("ActiveState") == "active",
                enabled=shown.get("UnitFileState") == "enabled",
                owed=systemd.owed(unit),
            )
            for unit, shown in systemd.show(*layout.UNITS, *_OTHER_UNITS).items()
        },
    )


def _has_other_ca(ledger: Ledger) -> bool:
    held = convergence.certificate_digests(disk.read(f"{layout.KUBERNETES_DIR}/{layout.CA}") or "")
    is_rotated = not held.isdisjoint(ledger.get("known_cas", {}).get(layout.CA, ()))
    return not is_rotated and credentials.ca_digest() not in ("", ledger.get("ca") or credentials.ca_digest())


def _with_membership(state: HostState, ledger: Ledger) -> HostState:
    traces = [layout.KUBELET_CONF, f"{layout.PKI_DIR}/ca.crt", *glob.glob(f"{layout.MANIFESTS_DIR}/*")]
    traces = [path for path in traces if os.path.exists(path) and not path.endswith("/lost+found")]
    listeners = {} if ledger["node"] else reach.listeners(range(1 << 16))
    return replace(
        state,
        record=ledger["node"] and Record(**ledger["node"]),
        member=Record(**ledger["member"]) if ledger.get("member") else None,
        adopted=ledger.get("adopted"),
        resetting=ledger.get("resetting", False),
        upgrading=ledger.get("upgrading", ""),
        restoring=ledger.get("restoring", False),
        replacing_member=ledger.get("replacing_member", False),
        has_lost_ledger=not (ledger["node"] or "adopting" in ledger)
        and os.path.exists(layout.KUBEADM_CONFIG)
        and bool(traces),
        has_other_ca=_has_other_ca(ledger),
        known_cas=ledger.get("known_cas", {}),
        rotation=rotation_record.view(),
        changing=ledger.get("changing", {}),
        moving=ledger.get("moving"),
        former_ips=[ip for ip in ledger.get("former_ips", ()) if state.address(ip)],
        kube_vip=kube_vip.find(),
        is_promoted="promoted_from" in ledger,
        encryption_providers=credentials.encryption_providers(f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}"),
        is_restricted=ledger.get("restricted", False),
        loose_files=[path for path, _, _ in permissions.loose()] if ledger.get("restricted") else [],
        maintained=ledger.get("maintained", 0),
        has_requested_certificate=os.path.exists(layout.KUBELET_REQUESTED),
        could_found_etcd=components.could_found_etcd(),
        traces=[*traces, layout.ETCD_DIR] if components.has_etcd_data() else traces,
        listeners={str(port): process for port, process in listeners.items()},
        clients={} if layout.FIREWALL_CONFIG in ledger["files"] else reach.clients(layout.WATCHED_PORTS),
        credentials=credentials.public_view(layout.KUBERNETES_DIR),
        authorities=credentials.authority_digests(layout.KUBERNETES_DIR),
        components={
            name: {
                "inputs": entry["inputs"],
                "edits": {
                    path: [disk.read(path), good] for path, good in entry["files"].items() if disk.read(path) != good
                },
            }
            for name, entry in ledger["components"].items()
        },
    )


def _with_backups(state: HostState, details: Container[Detail]) -> HostState:
    last_backup = float(disk.read(layout.LAST_BACKUP) or 0)
    return replace(
        state,
        backup_failure=disk.read(layout.BACKUP_FAILURE) or "",
        last_backup=last_backup,
        backups=backup_folder.listed(),
        backups_before_reset=backup_folder.before_reset(),
        last_export=json.loads(disk.read(layout.LAST_EXPORT) or "null"),
        missed_backup=backup.missed(last_backup) if Detail.BACKUP_SCHEDULE in details else 0,
    )


def _with_cluster(state: HostState, ledger: Ledger, details: Container[Detail]) -> HostState:
    record = state.record
    if state.resetting:
        return state
    own = record or state.member
    if own and own.joined and not state.address(own.ips[0]):
        # Whatever answers at that address is another machine, such as the one that this was cloned from.
        trouble = f"it no longer has the address {own.ips[0]}"
        return replace(state, api_error=trouble, etcd={"trouble": trouble}) if own.master or state.member else state
    if not (record and record.master and record.joined):
        return _with_etcd(state, ledger) if state.has_member_service else state
    ip = record.ips[0]
    try:
        if Detail.STATIC_PODS in details and "etcd" in components.own_pods(ledger):
            # An API server whose etcd hangs stays ready for a while, and would keep a report waiting for half a minute.
            static_pods.check("etcd", ip)
        state = replace(state, cluster=cluster_view.read(ip, details, record.fixed, partial(etcd.nearest, ledger)))
    except HostError as error:
        state = replace(state, api_error=str(error))
    if etcd_members.kind(record.fixed) != etcd_members.STACKED:
        state = replace(state, etcd_endpoints=etcd.api_endpoints())
    if Detail.ETCD in details or not state.cluster or state.has_member_service:
        state = _with_etcd(state, ledger)
    return replace(state, unhealthy_pods=cluster_view.unhealthy_pods(ip) if Detail.STATIC_PODS in details else {})


def _with_etcd(state: HostState, ledger: Ledger) -> HostState:
    if state.record and etcd_members.kind(state.record.fixed) == etcd_members.EXTERNAL:
        return replace(state, etcd=cluster_view.of_external_etcd())
    own = etcd.own_member(ledger)
    status = cluster_view.of_etcd(own["ips"][0] if own else None)
    # A stacked member works if its API server does.
    is_down = own and "trouble" in status and (state.member or not state.cluster)
    return replace(state, etcd=status, member_damage=member_repair.damage(ledger) if is_down else "")
