"""Booting a host's systemd under runc, shielded from what is kernel-wide."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from . import cgroups, network, reboots
from .host import Host
from .paths import PACKAGE, STATE
from .system import LabError, run, succeeds

_RUNC = ["runc", "--root", str(STATE / "runc")]
_DROPPED_CAPABILITIES = {"CAP_SYS_MODULE", "CAP_SYS_TIME", "CAP_SYS_RAWIO"}
_DENIED_CALLS = ["swapon", "swapoff", "kexec_load", "kexec_file_load"]
# Kernel-wide settings that the kubelet or an installer writes. Each boot gets private copies, with no effect.
_PRIVATE_SYSCTLS = (
    "fs/inotify/max_user_instances",
    "fs/inotify/max_user_watches",
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/pid_max",
    "vm/max_map_count",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "vm/swappiness",
)
# runc refuses most mounts below /proc, so the host makes them before it starts systemd.
_BOOT = f"""
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
cd /run/lab/proc
find . -type f | while read -r file; do mount --bind "$file" "/proc/$file"; done
cd /
ln -s /dev/null /dev/kmsg
rm -f /{reboots.MARKER}
mount --make-rshared /
exec /sbin/init
"""


def start(host: Host, var_options: tuple[str, ...]) -> None:
    _write_private_proc(host.folder / "proc")
    (host.folder / "config.json").write_text(json.dumps(_spec(host, var_options), indent=2))
    with (host.folder / "console.log").open("w") as log:  # not a pipe: the host keeps it open
        command = [*_RUNC, "run", "--detach", "--bundle", str(host.folder), host.id]
        # Under systemd, runc would hand these sockets to the host.
        env = {name: value for name, value in os.environ.items() if name not in ("NOTIFY_SOCKET", "LISTEN_FDS")}
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env, check=False)
    if done.returncode:
        raise LabError(f"{host.name} did not boot:\n{console(host)}")
    pid, marker = json.loads(run(*_RUNC, "state", host.id))["pid"], host.folder / "disk/upper" / reboots.MARKER
    watcher = [sys.executable, "-I", reboots.__file__, str(pid), str(marker), str(PACKAGE.with_name("lab")), host.name]
    quiet = subprocess.DEVNULL
    subprocess.Popen(watcher, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True, cwd="/")


def console(host: Host) -> str:
    return (host.folder / "console.log").read_text(errors="replace")[-2000:]


def is_running(host: Host) -> bool:
    try:
        return bool(json.loads(run(*_RUNC, "state", host.id))["status"] == "running")
    except LabError:
        return False


def kill(host: Host) -> None:
    # The cgroups are the record, not runc's state: they also hold what a half-finished boot left.
    succeeds(*_RUNC, "kill", host.id, "KILL")
    cgroups.destroy(host.id)
    shutil.rmtree(STATE / "runc" / host.id, ignore_errors=True)


def _write_private_proc(folder: Path) -> None:
    files = {"swaps": "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"}
    files["sys/kernel/random/boot_id"] = f"{uuid.uuid4()}\n"
    for name in _PRIVATE_SYSCTLS:
        if (source := Path("/proc/sys", name)).exists():
            files[f"sys/{name}"] = source.read_text()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _capabilities() -> list[str]:
    """runc fails when asked for a capability that its caller lacks."""
    line = next(x for x in run("setpriv", "--dump").splitlines() if x.startswith("Capability bounding set"))
    return sorted({f"CAP_{name.upper()}" for name in line.split(": ")[1].split(",")} - _DROPPED_CAPABILITIES)


def _mount(target: str, kind: str, *options: str, source: Path | None = None) -> dict[str, object]:
    return {"destination": target, "type": kind, "source": str(source or kind), "options": options}


def _spec(host: Host, var_options: tuple[str, ...]) -> dict[str, object]:
    namespaces = [{"type": kind} for kind in ("pid", "ipc", "uts", "mount", "cgroup")]
    return {
        "ociVersion": "1.0.2",
        "hostname": host.name,
        "root": {"path": str(host.folder / "root")},
        "mounts": [
            _mount("/proc", "proc"),
            _mount("/dev", "tmpfs", "mode=755"),
            _mount("/dev/pts", "devpts", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
            _mount("/dev/shm", "tmpfs"),
            _mount("/sys", "sysfs", "ro"),
            _mount("/sys/fs/cgroup", "cgroup", "rw"),
            _mount("/run", "tmpfs", "mode=755"),
            _mount("/run/lab/proc", "bind", "bind", source=host.folder / "proc"),
            _mount("/var", "bind", "bind", *var_options, source=host.folder / "disk/var"),
        ],
        "process": {
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "args": ["/bin/sh", "-ec", _BOOT],
            "env": ["container=runc", "PATH=/usr/sbin:/usr/bin"],
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), _capabilities()),
        },
        "linux": {
            "cgroupsPath": host.id,  # relative, so runc places it by the caller's own cgroup
            "resources": {"devices": [{"allow": True, "access": "rwm"}]},
            "namespaces": [*namespaces, {"type": "network", "path": str(network.path(host.id))}],
            "readonlyPaths": ["/proc/sysrq-trigger"],
            "seccomp": {
                "defaultAction": "SCMP_ACT_ALLOW",
                "syscalls": [{"names": _DENIED_CALLS, "action": "SCMP_ACT_ERRNO"}],
            },
        },
    }
