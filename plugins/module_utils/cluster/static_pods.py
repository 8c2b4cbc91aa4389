"""Watching a control-plane pod from its own host, which works while the API is down."""

from __future__ import annotations

import glob
import json
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from ..host import disk, process, web
from ..shared import etcd_members, layout
from ..shared.errors import HostError, NotYet
from . import kube

_VARIABLE = "SLIPWAY_REVISION"
_CRASHES_ALLOWED = 1
# The API server gives its start-up work a minute or less, which no flag changes. A later start may be in time.
_STARTED_TOO_SLOWLY = re.compile(r'PostStartHook "[^"]+" failed')
# A kubelet that was just restarted starts the new pod while the old one is still stopping.
_PORT_STILL_TAKEN = "bind: address already in use"
# The kubelet puts a pod off for 10 s at least. A change after that might meet the pod as it starts.
_PUT_OFF_SECONDS = 8


def revision_patch_path(pod: str) -> str:
    return f"{layout.PATCHES_DIR}/{pod}-revision+strategic.json"


def new_revision(pod: str) -> None:
    """A fresh variable makes the kubelet restart the pod, and tells the new process from the old."""
    container = {"name": pod, "env": [{"name": _VARIABLE, "value": f"r{secrets.token_hex(6)}"}]}
    disk.write(revision_patch_path(pod), json.dumps({"spec": {"containers": [container]}}), 0o644)


def log_folders(pod: str) -> set[str]:
    return set(glob.glob(f"/var/log/pods/kube-system_{pod}-*/{pod}"))


def are_gone(old_log_folders: set[str]) -> bool:
    """The kubelet removes a pod's own folder when it is done with it, and its logs only later."""
    uids = (os.path.dirname(folder).rpartition("_")[2] for folder in old_log_folders)
    return not any(os.path.exists(f"{layout.KUBELET_DIR}/pods/{uid}") for uid in uids)


def is_put_off(pod: str, old_log_folders: set[str]) -> bool:
    """Whether the kubelet has not started the present manifest, and will not try again for some seconds."""
    age = time.time() - os.path.getmtime(layout.manifest_path(pod))
    return 0 <= age < _PUT_OFF_SECONDS and log_folders(pod) <= old_log_folders


def crash_watch(pod: str, old_log_folders: set[str], *, excuse_slowness: bool = False) -> Callable[[], None]:
    """A check that fails on a crash loop. Crashes before now do not count: the pod may have waited for another."""
    before = {folder: _latest_start(folder) for folder in log_folders(pod)}
    has_waited_for_port = False

    def watch() -> None:
        nonlocal has_waited_for_port
        for folder in log_folders(pod) - old_log_folders:
            latest = _latest_start(folder)
            if latest - before.get(folder, 0) <= _CRASHES_ALLOWED:
                continue
            # The kubelet keeps the log of one dead container: that of the latest start, or of the one before.
            log = "".join(disk.read(f"{folder}/{start}.log") or "" for start in (latest - 1, latest))
            if _PORT_STILL_TAKEN in log and not has_waited_for_port:
                has_waited_for_port = True
            elif not (excuse_slowness and _STARTED_TOO_SLOWLY.search(log)):
                raise HostError(f"{pod} keeps exiting.") from None
            before[folder] = latest

    return watch


def is_backing_off(pod: str, old_log_folders: set[str]) -> bool:
    """The kubelet starts a container again at once after its first crash, and waits after each later one."""
    starts = {folder: _latest_start(folder) for folder in log_folders(pod) - old_log_folders}
    # A start's log is there, and empty, a moment before its process is.
    has_run_again = any(start and disk.read(f"{folder}/{start}.log") for folder, start in starts.items())
    return has_run_again and _lacks_process(pod)


def _lacks_process(pod: str) -> bool:
    """An adopted manifest has no revision to tell by."""
    revision = re.search(rf"name: {_VARIABLE}\s+value: (\w+)", disk.read(layout.manifest_path(pod)) or "")
    return revision is not None and not _has_process_with(f"{_VARIABLE}={revision[1]}")


def check(pod: str, ip: str, watch: Callable[[], None] | None = None) -> None:
    """Pass when the process of the present manifest is healthy."""
    try:
        if _lacks_process(pod):
            raise NotYet("its process is not running")
        web.check_health(_health_url(pod, ip))
    except NotYet:
        if watch:
            watch()
        raise


def logs(pod: str) -> Iterator[list[str]]:
    """The lines of each start that the kubelet has kept, the latest first."""
    paths = [path for folder in log_folders(pod) for path in glob.glob(f"{folder}/*.log")]
    with suppress(OSError):
        for path in sorted(paths, key=os.path.getmtime, reverse=True):
            # Each line starts with a time, a stream and a flag.
            if lines := [line.split(" ", 3)[-1] for line in (disk.read(path) or "").splitlines()]:
                yield lines


def log_tail(pod: str) -> str:
    return log_summary(next(logs(pod), []))


def flag(pod: str, name: str, default: str) -> str:
    values: list[str] = re.findall(rf"""--{name}=['"]?([^\s'"]+)""", disk.read(layout.manifest_path(pod)) or "")
    return values[-1] if values else default


def log_summary(log: list[str]) -> str:
    # A bad flag is named first, and followed by pages of usage.
    errors = [line for line in log if re.match(r"Error: |flag provided but not defined|invalid value", line)]
    return process.last_lines("\n".join(errors or log), 8)


def _latest_start(folder: str) -> int:
    return max((int(name.split(".")[0]) for name in disk.listing(folder) if re.match(r"\d+\.log", name)), default=0)


def _has_process_with(variable: str) -> bool:
    for path in glob.glob("/proc/[0-9]*/environ"):
        with suppress(OSError), open(path, "rb") as environment:
            if variable.encode() in environment.read().split(b"\0"):
                return True
    return False


def _health_url(pod: str, ip: str) -> str:
    if pod == layout.API_SERVER:
        return kube.ready_url(ip)
    if pod == "etcd":
        return flag(pod, "listen-metrics-urls", "http://127.0.0.1:2381").split(",")[0] + etcd_members.HEALTH_PATH
    address = flag(pod, "bind-address", "127.0.0.1")
    port = int(flag(pod, "secure-port", "10257" if pod == "kube-controller-manager" else "10259"))
    return f"https://{layout.host_port('127.0.0.1' if address in ('0.0.0.0', '::') else address, port)}/healthz"
