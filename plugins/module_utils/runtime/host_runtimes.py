"""A containerd or CRI-O that the host already has, as it is running now."""

import glob
import json
import os
import re

from ..host import disk, systemd
from ..host.process import attempt, run, which
from ..shared import layout
from ..shared.errors import HostError
from ..shared.state import HostRuntime
from ..shared.version import Version
from . import cri


def observe(owned: list[str]) -> dict[str, HostRuntime]:
    """The host's runtimes, by their names in `slipway_runtime`. One that cannot serve has a `trouble`."""
    runtimes: dict[str, HostRuntime] = {}
    for name, unit, examine in (("containerd", layout.CONTAINERD_UNIT, _containerd), ("crio", layout.CRIO_UNIT, _crio)):
        if which(name) and which(name) not in owned:
            try:
                if not systemd.is_active(unit):
                    raise HostError(f"{unit} is not running. Start it")
                runtimes[f"host-{name}"] = examine()
            except HostError as error:
                runtimes[f"host-{name}"] = {"trouble": str(error)}
    return runtimes


def _crio() -> HostRuntime:
    return {
        "socket": layout.CRIO_SOCKET,
        "version": _version("crio"),
        "cgroup_driver": cri.cgroup_driver(layout.CRIO_SOCKET),
    }


def _version(binary: str) -> str:
    return str(Version.of(run(binary, "--version")))


def _containerd() -> HostRuntime:
    pid = run("systemctl", "show", "--property=MainPID", "--value", layout.CONTAINERD_UNIT).strip()
    named = re.search(r"\0(?:--config|-c)[\0=]([^\0]+)", disk.read(f"/proc/{pid}/cmdline") or "")
    path = named.group(1) if named else layout.CONTAINERD_CONFIG
    dump = attempt("containerd", *(["--config", path] if os.path.exists(path) else []), "config", "dump").stdout

    def setting(pattern: str, default: str = "") -> str:
        match = re.search(rf"""{pattern} = ['"]([^'"]*)['"]""", dump)
        return match.group(1) if match else default

    socket = setting(r"\[grpc\]\s+address", layout.CONTAINERD_SOCKET)
    try:
        running = json.loads(cri.status_info(socket)["config"])
    except cri.Declined:
        raise HostError(
            f"its CRI plugin is off, as Docker's packages leave it. Take cri out of disabled_plugins in {path}, and"
            " restart it"
        ) from None
    options = running["containerd"]["runtimes"][running["containerd"]["defaultRuntimeName"]].get("options") or {}
    systemd_cgroups = bool(options.get("SystemdCgroup"))
    if not systemd_cgroups and re.search(r"^\s*SystemdCgroup\s*=\s*true", disk.read(path) or "", re.MULTILINE):
        # At its next start it might switch drivers under the kubelet, and every pod would keep restarting.
        raise HostError(
            f"{path} sets SystemdCgroup, and the running containerd does not use it. Check the file's version line, and"
            " restart containerd"
        )
    hosts_dir = setting(r"""(?:cri|images)['"]\.registry\]\s+config_path""").split(":")[0]
    return {
        "socket": socket,
        "version": _version("containerd"),
        "cgroup_driver": "systemd" if systemd_cgroups else "cgroupfs",
        "sandbox_image": running.get("sandboxImage") or setting(r"\bsandbox"),
        "snapshotter": running["containerd"].get("snapshotter") or setting(r"""images['"]\]\s+snapshotter"""),
        "cni_bin_dirs": running["cni"].get("binDirs") or [running["cni"]["binDir"]],
        "cni_config_dir": running["cni"]["confDir"],
        "hosts_dir": hosts_dir,
        "hosts_files": glob.glob(f"{glob.escape(hosts_dir)}/*/hosts.toml") if hosts_dir else [],
        "uses_selinux": bool(running.get("enableSelinux")),
    }
