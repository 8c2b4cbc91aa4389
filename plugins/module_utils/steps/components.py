"""The kubelet and the control-plane pods of one node: written by kubeadm, checked, and rolled back on failure."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..cluster import kube, kubelet_access, static_pods
from ..host import disk, systemd, units, web
from ..host.ledger import Host, Ledger, read_ledger, rollback_outcome
from ..host.process import attempt, run, wait_for
from ..network import reach
from ..runtime import cri
from ..shared import calls, etcd_members, layout
from ..shared.errors import HostError, NotYet
from . import kubelet_trial, new_kubelet

_PHASES = {
    "kubelet": ("kubelet-start",),
    "etcd": ("etcd", "local"),
    "kube-apiserver": ("control-plane", "apiserver"),
    "kube-controller-manager": ("control-plane", "controller-manager"),
    "kube-scheduler": ("control-plane", "scheduler"),
}
_STOP_SECONDS = 10
_GRANT_SECONDS = 15
# As the last line of an error, this would be all that a line of progress shows of it.
_KUBEADM_HINT = "\nTo see the stack trace of this error execute with --v=5 or higher"
_MEMBER_PATCH = f"{layout.PATCHES_DIR}/etcd-member+json.json"


def init_phase(*phase: str, config: str = layout.KUBEADM_CONFIG) -> None:
    run(layout.KUBEADM, "init", "phase", *phase, f"--config={config}")


def api_phase(*phase: str, timeout: float, config: str = layout.SHARED_KUBEADM_CONFIG) -> None:
    """A phase that only writes to the API can be repeated. kubeadm gives some of its calls one try of 10 s."""

    def run_once() -> None:
        try:
            init_phase(*phase, config=config)
        except HostError as error:
            # kubeadm may report only that its time ran out, and not why each of its tries failed.
            kube.Api(patience=0).require_room()
            raise NotYet(str(error).replace(_KUBEADM_HINT, "")) from None

    wait_for("the API to take kubeadm's objects", run_once, timeout, interval=2)


def validate(config: str = layout.KUBEADM_CONFIG) -> None:
    """Every other command of kubeadm only warns of a field that it does not know, and drops it."""
    try:
        run(layout.KUBEADM, "config", "validate", f"--config={config}")
    except HostError as error:
        raise HostError(f"kubeadm refuses its configuration. Correct the patch or the setting. {error}") from None


def write_files(host: Host, request: calls.Reconfigure) -> None:
    host.know_cas(layout.CA, request["known_cas"])
    host.write(request["files"])
    host.remove(request["obsolete"])
    validate()


def own_pods(ledger: Ledger) -> tuple[str, ...]:
    node = ledger["node"]
    return etcd_members.static_pods(etcd_members.kind(node["fixed"])) if node and node["master"] else ()


def has_etcd_data() -> bool:
    return bool(disk.listing(f"{layout.ETCD_DIR}/member"))


def could_found_etcd() -> bool:
    has_member = os.path.exists(layout.manifest_path("etcd"))
    return has_member and static_pods.flag("etcd", "initial-cluster-state", "new") != "existing"


def move_etcd_data_aside() -> str | None:
    if not has_etcd_data():
        return None
    aside = f"{layout.STATE_DIR}/etcd-{time.strftime('%Y%m%d-%H%M%S')}"
    run("mv", f"{layout.ETCD_DIR}/member", aside)
    return aside


def stop_control_plane(host: Host, node: str, timeout: float) -> None:
    """Stop the pods through the runtime, because the kubelet may be what is broken. The kubelet stays stopped."""
    run("systemctl", "stop", layout.KUBELET_UNIT)
    for pod in layout.STATIC_PODS:
        disk.remove(layout.manifest_path(pod))
    socket = host.ledger.get("socket", layout.CONTAINERD_SOCKET)
    for pod in reversed(layout.STATIC_PODS):
        for pod_id in cri.pod_ids(socket, f"{pod}-{node}"):
            cri.remove_pod(socket, pod_id, timeout)
    ports = layout.MASTER_LISTENS if "etcd" in own_pods(host.ledger) else layout.CONTROL_PLANE_LISTENS
    wait_for("the control plane to stop", lambda: reach.require_free(ports), timeout)


def give_kubelet_identity(kubelet: Mapping[str, str]) -> None:
    """Lay the first certificate out as the kubelet does when it rotates one, so that it waits for no bootstrap."""
    folder = os.path.dirname(layout.KUBELET_IDENTITY)
    first = f"{folder}/kubelet-client-{time.strftime('%Y-%m-%d-%H-%M-%S')}.pem"
    disk.write(first, kubelet["identity"], 0o600)
    disk.remove(layout.KUBELET_IDENTITY)
    os.symlink(first, layout.KUBELET_IDENTITY)
    disk.write(layout.KUBELET_CONF, kubelet["kubeconfig"], 0o600)
    # The kubelet signs its serving certificate itself, and makes a new one only when it finds none.
    for part in ("crt", "key"):
        disk.remove(f"{folder}/kubelet.{part}")


def start(names: list[str], ip: str, timeout: float, *, can_roll_back: bool = False) -> None:
    """Have kubeadm write these components anew, and wait until each runs as written."""
    old_logs = {pod: static_pods.log_folders(pod) for pod in layout.STATIC_PODS if pod in names}
    if old_logs and "kubelet" in names and web.is_healthy(layout.KUBELET_HEALTH):
        # A kubelet that has just started runs each new pod beside the old one, and then kills that without grace.
        start(list(old_logs), ip, timeout, can_roll_back=can_roll_back)
        start(["kubelet"], ip, timeout)
        return
    running = {pod: folders for pod, folders in old_logs.items() if not static_pods.are_gone(folders)}
    if {"etcd", layout.API_SERVER} <= set(names) and web.is_healthy(kube.ready_url(ip)):
        _launch_api_server_first(names, ip)
    else:
        launch(names)
    if "kubelet" not in names:
        _hasten(running)
    # A bad flag can look like a slow start. Where the old files worked, going back to them is better than waiting.
    wait_until_healthy(names, ip, timeout, old_logs, excuse_slowness=not can_roll_back)


def _launch_api_server_first(names: list[str], ip: str) -> None:
    """An API server needs its etcd to leave the Service `kubernetes`. Without it, clients wait while it stops."""

    def has_stopped() -> None:
        if web.is_healthy(f"tcp://{layout.host_port(ip, layout.API_PORT)}"):
            raise NotYet

    launch([layout.API_SERVER])
    with suppress(HostError):
        wait_for("the API server to stop", has_stopped, _STOP_SECONDS, interval=0.1)
    launch([name for name in names if name != layout.API_SERVER])


def _hasten(old_logs: dict[str, set[str]]) -> None:
    """A pod that must wait for the old one is tried again after 10 to 15 s, but a changed manifest at once."""
    waiting = list(old_logs)
    while waiting:
        gone = [pod for pod in waiting if static_pods.are_gone(old_logs[pod])]
        # The kubelet frees a pod's name a moment after its folder.
        time.sleep(1 if gone else 0.1)
        put_off = [pod for pod in waiting if static_pods.is_put_off(pod, old_logs[pod])]
        launch([pod for pod in put_off if pod in gone])
        waiting = [pod for pod in put_off if pod not in gone]


def launch(names: list[str], initial_cluster: str = "") -> None:
    pods = [pod for pod in layout.STATIC_PODS if pod in names]
    if "etcd" in pods and (initial_cluster or has_etcd_data() or (read_ledger()["node"] or {}).get("joined")):
        # kubeadm writes a first master's manifest. A member that loses its data must fail, not start a new cluster.
        flags = ["--initial-cluster-state=existing"]
        if initial_cluster:
            flags.append(f"--initial-cluster={initial_cluster}")
        patch = [{"op": "add", "path": "/spec/containers/0/command/-", "value": flag} for flag in flags]
        disk.write(_MEMBER_PATCH, json.dumps(patch), 0o644)
    elif "etcd" in pods:
        disk.remove(_MEMBER_PATCH)
    for pod in pods:
        static_pods.new_revision(pod)
        init_phase(*_PHASES[pod])
    if "kubelet" in names:
        init_phase(*_PHASES["kubelet"])
        systemd.settle(layout.KUBELET_UNIT)


def wait_until_healthy(
    names: list[str],
    ip: str,
    timeout: float,
    old_logs: dict[str, set[str]] | None = None,
    *,
    excuse_slowness: bool = False,
) -> None:
    for name in (name for name in _PHASES if name in names):
        try:
            if name == "kubelet":
                units.wait_until_healthy(layout.KUBELET_UNIT, layout.KUBELET_HEALTH, timeout)
            else:
                watch = None
                if old_logs:
                    watch = static_pods.crash_watch(name, old_logs[name], excuse_slowness=excuse_slowness)
                wait_for(name, partial(static_pods.check, name, ip, watch), timeout)
        except HostError as error:
            log = "" if name == "kubelet" else static_pods.log_tail(name)
            component = name if log else "The kubelet"
            raise HostError(f"{error}\n{component} said:\n{log or systemd.journal(layout.KUBELET_UNIT)}") from None


def record(host: Host, inputs: Mapping[str, str], verb: str) -> None:
    """Keep what healthy components were made from, and their files, against which hand edits show."""
    for name, digest in inputs.items():
        files = {path: disk.read(path) for path in layout.generated_files(name)}
        host.ledger["components"][name] = {"inputs": digest, "files": files}
        for path in files:
            host.did("write", path)
        host.did(verb, name)
    if "kubelet" in inputs:
        host.take_over(layout.KUBELET_UNIT)
    host.keep_restricted()
    host.save()


def reconfigure(host: Host, request: calls.Reconfigure) -> None:
    """Write the request's `files` and restart the components in its `inputs`, or leave everything as it was."""
    files = request["files"]
    ip = request["ip"]
    timeout = request["timeout"]
    names = list(request["inputs"])
    if request["upgrading"] and layout.API_SERVER in names:
        # An interrupted upgrade may have left the API down. kubeadm then grants it, with the stored configuration.
        with suppress(HostError):
            kubelet_access.grant(request["upgrading"], _GRANT_SECONDS)
    paths = [file["path"] for file in files] + [path for name in names for path in layout.generated_files(name)]
    paths += request["obsolete"]
    paths += [layout.KUBELET_CONF] if request["kubelet"] else []
    paths += [_MEMBER_PATCH] if "etcd" in names else []
    paths += [static_pods.revision_patch_path(name) for name in names if name in layout.STATIC_PODS]
    # What an interrupted run saved is older, and the last state known to work.
    earlier = json.loads(disk.read(layout.ROLLBACK) or "{}")
    saved = {
        "format": 1,
        "files": {**disk.snapshot(paths), **earlier.get("files", {})},
        "components": earlier.get("components") or dict(host.ledger["components"]),
    }
    disk.write(layout.ROLLBACK, json.dumps(saved), 0o600)
    if request["upgrading"]:
        host.ledger["upgrading"] = request["upgrading"]
    stale = {*names, *request["restart_later"]}
    host.ledger["components"] = {name: entry for name, entry in host.ledger["components"].items() if name not in stale}
    host.save()
    for unit in set(layout.UNITS) & {file["needs"] for file in files}:
        systemd.owe(unit, "restart")
    touched: list[str] = []
    try:
        write_files(host, request)
        # One that is down has nothing to lose, and a repair must not wait.
        if "kubelet" in names and web.is_healthy(layout.KUBELET_HEALTH):
            kubelet_trial.require_accepted(is_new_binary=bool(request["upgrading"]))
        touched = names
        if request["kubelet"]:
            give_kubelet_identity(request["kubelet"])
            host.did("write", layout.KUBELET_IDENTITY)
        if request["drops_checkpoints"]:
            _drop_checkpoints(host)
        old_logs = {pod: static_pods.log_folders(pod) for pod in own_pods(host.ledger)}
        start(names, ip, timeout, can_roll_back=True)
        if request["upgrading"] and "kubelet" in names and old_logs:
            new_kubelet.wait_for_control_plane(host.ledger, old_logs, ip, timeout)
    except (HostError, OSError) as error:
        outcome = _roll_back(host, saved, touched, request)
        raise HostError(f"{error}\n{outcome}") from None
    for unit in request["units"]:
        units.restart(host, unit, "", timeout)
    adopted = host.ledger.get("adopted")
    if adopted and request["kubelet"] and f"https://{adopted['endpoint']}\n" not in request["kubelet"]["kubeconfig"]:
        adopted["endpoint"] = ""
    record(host, request["inputs"], "restart")
    os.unlink(layout.ROLLBACK)


def _drop_checkpoints(host: Host) -> None:
    """The old kubelet would write them again."""
    run("systemctl", "stop", layout.KUBELET_UNIT)
    for path in layout.KUBELET_CHECKPOINTS:
        disk.remove(path)
    host.did("remove", layout.KUBELET_CHECKPOINTS_NAME)


def _is_etcd_upgraded(saved: dict[str, Any], ip: str) -> bool:
    """A newer etcd that has run may have raised the cluster's version, and the older one would refuse to start."""
    path = layout.manifest_path("etcd")
    texts = (saved["files"].get(path) or [""])[0], disk.read(path)
    old, new = (re.findall(r"image: (\S+)", text or "") for text in texts)
    try:
        static_pods.check("etcd", ip)
    except HostError:
        return False
    return old != new


def _roll_back(host: Host, saved: dict[str, Any], names: list[str], request: calls.Reconfigure) -> str:
    missing = []
    if "etcd" in names and _is_etcd_upgraded(saved, request["ip"]):
        for path in (layout.manifest_path("etcd"), static_pods.revision_patch_path("etcd")):
            saved["files"].pop(path, None)
        saved["components"].pop("etcd", None)
        missing.append("etcd's manifest, for the new version has run and the old may not read its data")
    if request["upgrading"] and "kubelet" in names:
        missing.append(f"the programs, which stay those of {request['upgrading']}")
    if request["kubelet"] and names:
        missing.append("the kubelet's certificates, which stay the new ones")
    unwritten = host.put_back(saved["files"])
    missing += unwritten
    if "kubelet" in names:
        attempt("systemctl", "daemon-reload")
        attempt("systemctl", "restart", layout.KUBELET_UNIT)
    try:
        wait_until_healthy(names, request["ip"], request["timeout"])
    except HostError as error:
        return f"{rollback_outcome(missing)} That did not help. {error}"
    # Otherwise the record stays, and the next run starts these components anew.
    if not unwritten:
        host.ledger["components"] = saved["components"]
        host.save()
        os.unlink(layout.ROLLBACK)
    return rollback_outcome(missing, names)
