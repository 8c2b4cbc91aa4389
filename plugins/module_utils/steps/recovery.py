"""Restoring a master from a snapshot, in steps that all masters take together."""

import os
import shutil
import time

from ..cluster import kube, kubelet_access, lock, snapshots
from ..host import binaries, credentials, disk, mount_points
from ..host.ledger import Host
from ..host.process import run, wait_for
from ..network import reach
from ..runtime import images
from ..shared import etcd_members, layout, node_marks
from ..shared.calls import Join, Nodes, Reconcile, Stop, Unpack
from ..shared.errors import HostError, NotYet
from . import components, etcd_service, joining, readiness

_WORK_DIR = f"{layout.STATE_DIR}/restore"
# Where no program may run from /var. The services' own images run from here.
_BESIDE_NOEXEC = f"{layout.ROOTS_DIR}/restore"


def unpack(host: Host, request: Unpack) -> None:
    """The etcd image's own tool checks the snapshot and makes the new data, while the old cluster still runs."""
    binaries.verify(request)
    shutil.rmtree(_WORK_DIR, ignore_errors=True)
    os.makedirs(_WORK_DIR, mode=0o700)
    folder = f"{_WORK_DIR}/tool" if mount_points.allows_programs(_WORK_DIR) else _BESIDE_NOEXEC
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder, mode=0o700)
    try:
        _make_member(f"{folder}/root", request)
    except HostError:
        shutil.rmtree(_WORK_DIR)
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    _check_room()
    host.did("unpack", "the snapshot")


def _make_member(root: str, request: Unpack) -> None:
    images.unpack(images.store_of(request["runtime"]), request["image"], root)
    shutil.move(request["source"], f"{root}/snapshot.db")
    tool = snapshots.find_restore_tool(root)
    if tool is None:
        text = f"{request['image']} has no tool that restores a snapshot. Nothing was stopped. {snapshots.WAY_OUT}"
        raise HostError(text)
    flags = {
        "data-dir": "/restored",
        "name": request["node"],
        "initial-advertise-peer-urls": etcd_members.peer_url(request["members"][request["node"]]),
        "initial-cluster": ",".join(f"{name}={etcd_members.peer_url(ip)}" for name, ip in request["members"].items()),
        "initial-cluster-token": request["token"],
        "bump-revision": request["bump"],
    }
    arguments = [f"--{name}={value}" for name, value in flags.items()]
    run("chroot", root, tool, "snapshot", "restore", "/snapshot.db", "--mark-compacted", *arguments)
    # Between two disks the move is a copy, and half a copy must not have the name.
    run("mv", "--no-target-directory", f"{root}/restored/member", f"{_WORK_DIR}/draft")
    os.rename(f"{_WORK_DIR}/draft", f"{_WORK_DIR}/member")


def _size(folder: str) -> int:
    return sum(os.path.getsize(f"{top}/{name}") for top, _, names in os.walk(folder) for name in names)


def _check_room() -> None:
    """Where etcd has a disk of its own, moving its data means copying it: the old off that disk, the new onto it."""
    if not os.path.isdir(layout.ETCD_DIR) or os.stat(layout.ETCD_DIR).st_dev == os.stat(_WORK_DIR).st_dev:
        return
    old = _size(f"{layout.ETCD_DIR}/member")
    new = _size(f"{_WORK_DIR}/member")
    if shutil.disk_usage(_WORK_DIR).free < old * 1.1:
        raise HostError(f"{layout.STATE_DIR} lacks room for {old >> 20} MiB of etcd's old data. Nothing was stopped.")
    if shutil.disk_usage(layout.ETCD_DIR).free + old < new * 1.1:
        raise HostError(f"{layout.ETCD_DIR} lacks room for {new >> 20} MiB of restored data. Nothing was stopped.")


def stop(host: Host, request: Stop) -> None:
    record = request["record"]
    member = request["member"]
    host.ledger.pop("replacing_member", None)
    if member and not host.ledger.get("member"):
        host.ledger["member"] = {**member, "joined": False}
    if record:
        host.ledger.update(restoring=True, components={})
    if record and not request["was_joined"]:
        host.ledger["node"] = {**record, "joined": False}
    host.save()
    if record:
        # A change that was under way is no longer to be taken back.
        disk.remove(layout.ROLLBACK)
        components.stop_control_plane(host, record["name"], request["timeout"])
        host.did("stop", "the control plane")
    if member:
        etcd_service.stop(for_good=True)
        host.did("stop", layout.ETCD_UNIT)


def replace(host: Host, aside: str) -> None:
    if not os.path.isdir(f"{_WORK_DIR}/member"):
        raise HostError("It has no unpacked snapshot, so etcd's data stays where it is. Run this again.")
    reach.require_free(layout.ETCD_LISTENS)
    if components.has_etcd_data():
        run("mv", f"{layout.ETCD_DIR}/member", aside)
        host.did("move aside", "etcd's old data")
    os.makedirs(layout.ETCD_DIR, mode=0o700, exist_ok=True)
    run("mv", "--no-target-directory", f"{_WORK_DIR}/member", f"{layout.ETCD_DIR}/member")
    disk.relabel(layout.ETCD_DIR)
    shutil.rmtree(_WORK_DIR)
    host.did("restore", "etcd's data")


def _keep_replaced_keys(request: Join) -> None:
    """The data that was moved aside may need the old keys."""
    replaced = {*(file["path"] for file in request["files"]), *request["obsolete"]}
    folder = f"{layout.STATE_DIR}/keys-{time.strftime('%Y%m%d-%H%M%S')}"
    for name, text in credentials.authorities(layout.KUBERNETES_DIR).items():
        if f"{layout.KUBERNETES_DIR}/{name}" in replaced:
            disk.write(f"{folder}/{name}", text, 0o600)


def launch(host: Host, request: Join) -> None:
    """Start the components without waiting: no member is healthy before most have started."""
    _keep_replaced_keys(request)
    components.write_files(host, request)
    if request["kubelet"]:
        components.give_kubelet_identity(request["kubelet"])
        if request["was_joined"]:
            host.did("write", layout.KUBELET_IDENTITY)
    components.launch(list(request["inputs"]))


def wait(host: Host, request: Join) -> None:
    components.wait_until_healthy(list(request["inputs"]), request["ip"], request["timeout"])
    if request["was_joined"]:
        components.record(host, request["inputs"], "restart")
    else:
        joining.note_socket(request)
        joining.finish(host, request, "join")


def reconcile(host: Host, request: Reconcile) -> None:
    """Delete the snapshot's masters that are gone, with their pods, and give the new ones labels and taints."""
    api = kube.Api(patience=request["timeout"])
    lock.forget_restored_holder()
    # A backup from the start of an upgrade has the new version, and may lack its binding.
    kubelet_access.grant(request["version"], request["timeout"])
    for node in api.items(kube.NODES, labelSelector=layout.CONTROL_PLANE_ROLE):
        name = node["metadata"]["name"]
        if name not in request["listed"]:
            api.forget_node(name)
            for pod in api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}"):
                metadata = pod["metadata"]
                api.delete(f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}", now=True)

    def mark() -> None:
        for name, marks in request["marks"].items():
            node = api.get(f"{kube.NODES}/{name}")
            if node is None:
                raise NotYet(f"{name} has not registered")
            if patch := node_marks.patch_for(node, marks):
                api.merge(f"{kube.NODES}/{name}", patch)

    wait_for("the masters", mark, request["timeout"])
    host.did("reconcile", "the Node objects")


def wait_for_kubelets(_: Host, request: Nodes) -> None:
    readiness.wait_for_kubelets(kube.Api(patience=request["timeout"]), request, after_restore=True)
