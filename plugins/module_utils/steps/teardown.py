"""Taking off a host what its ledger says that Slipway put there, and nothing else."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from ..cluster import etcd
from ..host import backup_folder, data_dirs, disk, mounts, prior_files, swap, systemd
from ..host.ledger import Host, Ledger
from ..host.process import attempt, run
from ..network import firewall, hosts_entry, net_cleanup, redirect
from ..runtime import cri
from ..shared import calls, layout, networks
from ..shared.errors import HostError

# A verb, its subject, and the work, which may return the mounts that it spared, or the pods that stayed.
Step = tuple[str, str, Callable[[], object]]
# Removed where that leaves nothing of the user's in them.
_PARENTS = (
    *(layout.KUBERNETES_DIR, "/etc/containerd", "/etc/crio", layout.CRIO_HELPERS_DIR),
    *("/etc/cni", "/opt/cni", "/var/lib/cni", "/opt/containerd", "/root/.kube", layout.LOGIND_DROP_INS),
)
_RUNTIMES = (layout.CONTAINERD_UNIT, layout.CRIO_UNIT)
# Pods are taken down while these still lead to the API.
_BALANCERS = (
    *(layout.BALANCER_UNIT, layout.IPVS_UNIT),
    *(layout.FLOATING_UNIT, layout.LOAD_BALANCER_UNIT, layout.API_ADDRESS_UNIT),
)
# Short, because with a broken network plugin every pod takes this long.
_POD_REMOVAL_SECONDS = 10
_OF_KUBELET = re.compile(
    r"pods|plugins|plugins_registry|pod-resources|pods-api|device-plugins|checkpoints|pki|image_manager|volumeplugins"
    r"|(instance-)?config\.yaml|kubeadm-flags\.env|\w+_manager_state|\w+_pods_state|pod_status_state"
    r"|graceful_node_shutdown_state"
)
_OF_CONTAINERD = re.compile(r"io\.containerd\..+|tmpmounts")
_IDLE_PLUGIN = "#!/bin/sh\nexit 0\n"


def steps(ledger: Ledger, *, deletes_backups: bool) -> Iterator[Step]:
    """What a reset does, in order. `--check` prints the same list."""
    if not ledger["files"]:
        return
    adopted_units = ledger.get("adopted", {}).get("units", ())
    own_units = [
        unit for unit in layout.UNITS if f"{layout.UNIT_DIR}/{unit}" in ledger["files"] or unit in adopted_units
    ]
    yield from _stopping_steps(ledger, own_units)
    # The files are listed only now, for services and pods write new ones until they have stopped.
    yield from _clearing_steps(ledger, own_units, deletes_backups)


def _stopping_steps(ledger: Ledger, own_units: Sequence[str]) -> list[Step]:
    node = ledger["node"]
    socket = ledger.get("socket", layout.CONTAINERD_SOCKET)
    todo = _stops(unit for unit in own_units if unit not in _RUNTIMES + _BALANCERS)
    if node:
        todo.append(("remove", "all pods", partial(_remove_pods, socket, networks.NETWORKS[node["fixed"]["cni"]])))
    return todo + _stops(unit for unit in own_units if unit in _BALANCERS)


def _clearing_steps(ledger: Ledger, own_units: Sequence[str], deletes_backups: bool) -> list[Step]:
    prior = set(ledger.get("prior_files", ()))
    todo = list(_node_steps(ledger["node"], prior)) if ledger["node"] else []
    todo += _deletions([f"{layout.ETCD_DIR}/member"]) if etcd.own_member(ledger) else ()
    todo += _own_containerd_steps(ledger) if layout.CONTAINERD_UNIT in own_units else _image_steps(ledger)
    if layout.CRIO_UNIT in own_units:
        todo += [*_stops([layout.CRIO_UNIT]), *_deletions(["/run/crio", *prior_files.CRIO_DATA], prior)]
    for usual, folder in ledger.get("data_dirs", {}).items():
        todo.append(("unmount", usual, partial(data_dirs.unmount, usual, folder)))
    if ledger.get("moving"):
        todo.append(("remove", "the redirection of etcd's peers", redirect.stop))
    for opening, kind in ledger.get("firewall", {}).items():
        todo.append(("close", opening, partial(firewall.close, kind, opening)))
    if ledger.get("swap_units") or swap.MARK in (disk.read(swap.FSTAB) or ""):
        todo.append(("allow", "swap from the next boot", partial(swap.allow, ledger.get("swap_units", {}))))
    if layout.HOSTS_ENTRY_SCRIPT in ledger["files"]:
        todo.append(("remove", f"the API's name from {hosts_entry.PATH}", partial(hosts_entry.keep, None)))
    files = dict.fromkeys([*ledger["files"], *ledger.get("adopted_files", ())])
    todo += _removals(path for path in files if path != layout.ROOT_KUBECONFIG or os.path.islink(path))
    todo += _backup_steps(deletes_backups)
    todo += _deletions([*prior_files.OWN_FOLDERS, layout.REGISTRY_DATA], prior)
    return todo + [("put back", path, partial(prior_files.put_back, path)) for path in prior_files.originals()]


def _node_steps(node: calls.NodeRecord, prior: set[str]) -> Iterator[Step]:
    cni = node["fixed"]["cni"]
    pod_cidrs = node["fixed"]["pod_cidr"].split(",")
    network = networks.NETWORKS[cni]
    yield "unmount", "the pods' volumes", _unmount_volumes
    yield "remove", "Kubernetes' rules, routes and links", partial(net_cleanup.clean, cni, pod_cidrs)
    made_by_others = [
        layout.KUBELET_CONF,
        layout.BOOTSTRAP_CONF,
        f"{layout.LOGIND_DROP_INS}/99-kubelet.conf",
        f"{layout.PKI_DIR}/ca.crt",
        *map(layout.manifest_path, layout.STATIC_PODS),
        *(f"{layout.CNI_CONFIG_DIR}/{name}" for name in network.cni_files),
        *(f"{layout.CNI_BIN_DIR}/{name}" for name in network.plugins),
    ]
    yield from _removals(made_by_others)
    yield from _own_entries(layout.KUBELET_DIR, _OF_KUBELET, prior)
    yield from _deletions([*prior_files.POD_LOGS, *network.folders], prior)


def _backup_steps(deletes_backups: bool) -> Iterator[Step]:
    """Files of other names are the user's. A draft holds the keys too."""
    aside = layout.before_reset_dir()
    yield from _removals(f"{layout.BACKUP_DIR}/{name}" for name in backup_folder.DRAFTS)
    if deletes_backups:
        yield from _removals(backup["path"] for backup in (*backup_folder.before_reset(), *backup_folder.listed()))
        for folder in filter(os.path.isdir, (aside, layout.BACKUP_DIR)):
            yield "delete", folder, partial(mounts.remove_if_empty, folder)
    elif backup_folder.listed():
        yield "move", f"the backups to {aside}", backup_folder.set_aside


def _own_entries(folder: str, own: re.Pattern[str], prior: Iterable[str] = ()) -> list[Step]:
    """The folder may be a whole disk, on which the user keeps other data."""

    def delete() -> list[str]:
        place = os.path.realpath(folder)
        others = [f"{place}/{name}" for name in disk.listing(place) if not own.fullmatch(name)]
        return mounts.delete(folder, {*prior, *others})

    return [("delete", folder, delete)] if os.path.isdir(folder) else []


def _stops(units: Iterable[str]) -> list[Step]:
    return [("stop", unit, partial(_stop, unit)) for unit in units]


def other_namespaces(ledger: Ledger) -> list[str]:
    """Docker or nerdctl may since have kept images and containers in Slipway's containerd."""
    listed = attempt("ctr", "--connect-timeout=2s", "namespaces", "list", "--quiet", timeout=20).stdout.split()
    with_tasks = disk.listing(f"{layout.CONTAINERD_DATA}/io.containerd.runtime.v2.task")
    return sorted({*listed, *with_tasks, *ledger.get("containerd_namespaces", ())} - {"k8s.io"})


def _own_containerd_steps(ledger: Ledger) -> Iterator[Step]:
    is_shared = bool(other_namespaces(ledger))
    yield from _image_steps(ledger) if is_shared else ()
    yield "stop", layout.CONTAINERD_UNIT, _stop_containerd
    yield from _deletions(["/run/containerd"])
    yield from () if is_shared else _own_entries(layout.CONTAINERD_DATA, _OF_CONTAINERD)


def _image_steps(ledger: Ledger) -> Iterator[Step]:
    """Remove the images one by one from a store that is shared: with the host's own runtime, or with podman."""

    def forget(reference: str) -> None:
        with suppress(HostError):
            cri.remove_image(ledger["socket"], reference)

    return (("remove image", reference, partial(forget, reference)) for reference in ledger.get("images", ()))


def _removals(paths: Iterable[str]) -> list[Step]:
    return [("remove", path, partial(disk.remove, path)) for path in paths if os.path.lexists(path)]


def _deletions(folders: Iterable[str], prior: Container[str] = ()) -> list[Step]:
    return [("delete", folder, partial(mounts.delete, folder, prior)) for folder in folders if os.path.isdir(folder)]


def _unmount_volumes() -> None:
    """Unmount only where the kubelet mounts. A mount elsewhere in its folder is the user's."""
    for folder in ("pods", "plugins"):
        mounts.unmount_below(f"{layout.KUBELET_DIR}/{folder}")


def _stop(unit: str) -> None:
    attempt("systemctl", "disable", "--now", unit)
    if systemd.is_active(unit):
        run("systemctl", "stop", unit)


def _stop_containerd() -> None:
    attempt("systemctl", "kill", "--signal=KILL", layout.CONTAINERD_UNIT)  # with any shim that is left
    _stop(layout.CONTAINERD_UNIT)
    mounts.unmount_below("/run/containerd")


def _remove_pods(socket: str, network: networks.Network) -> list[str]:
    """Remove the pods through the runtime, which also takes their network down. Return why any could not go."""
    attempt("systemctl", "start", layout.CRIO_UNIT if socket == layout.CRIO_SOCKET else layout.CONTAINERD_UNIT)
    # The masters are reset at the same time, and a pod stays while its plugin fails. Its link goes with its namespace,
    # and in a cluster that goes on, the network's controller frees its address.
    if os.path.isfile(plugin := f"{layout.CNI_BIN_DIR}/{network.dependent_plugin}"):
        disk.write(plugin, _IDLE_PLUGIN, 0o755)

    def remove(pod_id: bytes) -> str:
        try:
            cri.remove_pod(socket, pod_id, _POD_REMOVAL_SECONDS)
        except HostError as error:
            return f"{pod_id.decode()[:12]} ({error})"
        return ""

    try:
        with ThreadPoolExecutor(8) as pool:
            stayed = list(filter(None, pool.map(remove, cri.pod_ids(socket))))
    except HostError as error:
        stayed = [f"any ({error})"]
    # For what a broken runtime left running.
    attempt("systemctl", "kill", "--signal=KILL", "kubepods.slice")
    attempt("systemctl", "stop", "kubepods.slice")
    return stayed


def tear_down(host: Host, *, deletes_backups: bool) -> calls.TornDown:
    """Return the mounts and the pods that stay. The ledger goes last, so that an interrupted reset can be finished."""
    left: calls.TornDown = {"actions": host.actions, "spared": [], "pods": [], "namespaces": []}
    data_dirs.start(host.ledger)
    if f"{layout.UNIT_DIR}/{layout.CONTAINERD_UNIT}" in host.ledger["files"] and not host.ledger.get("resetting"):
        attempt("systemctl", "start", layout.CONTAINERD_UNIT)
        # Noted, because a reset that is interrupted cannot ask containerd again.
        host.ledger["containerd_namespaces"] = left["namespaces"] = other_namespaces(host.ledger)
    if not host.ledger["files"]:
        return left
    host.ledger["resetting"] = True
    host.save()
    for verb, subject, work in steps(host.ledger, deletes_backups=deletes_backups):
        if isinstance(outcome := work(), list):
            (left["spared"] if verb == "delete" else left["pods"]).extend(outcome)
        host.did(verb, subject)
    for parent in (*_PARENTS, layout.ETCD_DIR):
        for folder, _, _ in os.walk(parent, topdown=False):
            mounts.remove_if_empty(folder)
    run("systemctl", "daemon-reload")
    attempt("systemctl", "reset-failed", *layout.UNITS)
    mounts.delete(f"{layout.RUN_DIR}/owed")
    mounts.delete(layout.STATE_DIR, set(host.ledger.get("prior_files", ())))
    return left
