"""The programs that the hosts' code runs. Each returns what it prints, and raises OSError where it fails."""

import posixpath
import re

from plugins.module_utils.shared import layout

from . import etcd, floating
from .kubeadm import Kubeadm

RESTORE_TOOL = "/usr/local/bin/etcdutl"


def run(world, machine, command, environment, stdin):
    program, *arguments = command
    words = [word for word in arguments if not word.startswith("-")]
    flags = dict(word.lstrip("-").partition("=")[::2] for word in arguments if word.startswith("-"))
    match posixpath.basename(program), words:
        case "kubeadm", _:
            return Kubeadm(world, machine, flags, environment.get("KUBEADM_INIT_DRYRUN_DIR")).run(words)
        case "kubelet" | "kubectl" as name, _:
            return f"v{machine.version_of(name)}"
        case "systemctl", [verb, *units]:
            return _systemctl(world, machine, verb, units, flags)
        case "ctr", ["images", verb, *names]:
            return _images(machine, verb, names)
        case "apt-get", [*_, "dist-upgrade"]:
            return _upgrade_packages(machine, is_simulated="simulate" in flags)
        case "chroot", [root, tool, "snapshot", "restore", *source]:
            return _restore(world, machine, root, tool, source, flags)
        case "modprobe", [module]:
            if module == "br_netfilter" and "dry-run" not in flags:
                machine.disk.make_folders("/proc/sys/net/bridge")
        case "haproxy", _:
            raise FileNotFoundError("haproxy is not installed")
        case "nft", []:
            machine.redirects = dict(re.findall(r"daddr (\S+) .*? dnat to ([\d.]+)", stdin))
        case "nft", ["delete", "table", *_]:
            machine.redirects = {}
        case "ip", ["route", *_]:
            pass
        case "mv", [source, target]:
            machine.disk.move(source, target)
        case "cp", [source, target]:
            machine.disk.copy(source, target)
        case ("journalctl" | "dpkg" | "sync" | "systemd-analyze", _):
            pass
        case ("apt-get", ["update"]) | ("ctr", ["namespaces", "list"]):
            pass
        case _:
            raise NotImplementedError(f"The model has no command {' '.join(command)}")
    return ""


def _systemctl(world, machine, verb, units, flags):
    if verb == "show":
        return _show(machine, units, flags["property"])
    if verb in ("daemon-reload", "reset-failed", "list-unit-files"):
        return ""
    [unit] = units
    if verb == "try-restart":
        verb = "restart" if unit in machine.services else "stop"
    if unit == "kubepods.slice":
        end_pods(world, machine, [*machine.static_pods, *machine.workloads])
    elif verb == "enable":
        machine.enabled.add(unit)
    elif verb == "disable":
        machine.enabled.discard(unit)
    elif verb not in ("start", "restart", "reload", "stop", "kill"):
        raise NotImplementedError(f"The model has no systemctl {verb}")
    if verb in ("stop", "kill", "restart", "reload") or (verb == "disable" and "now" in flags):
        machine.stop(unit)
        floating.elect(world)
        world.watch_restart()
    if verb in ("start", "restart", "reload") and unit not in machine.services:
        if not machine.has_unit(unit):
            raise FileNotFoundError(f"Unit {unit} not found.")
        machine.start(unit)
    return ""


def _show(machine, units, properties):
    if properties == "MainPID":
        return "0"
    if properties == "DropInPaths":
        return " ".join(machine.disk.below(f"{layout.UNIT_DIR}/{units[0]}.d"))
    return "\n\n".join(
        f"LoadState={'loaded' if machine.has_unit(unit) else 'not-found'}\n"
        f"ActiveState={'active' if unit in machine.services else 'inactive'}\n"
        f"UnitFileState={'enabled' if unit in machine.enabled else 'disabled'}\n"
        "NeedDaemonReload=no\nNRestarts=0"
        for unit in units
    )


def end_pods(world, machine, names):
    if machine.workloads & set(names):
        world.watcher.losing_pods(machine)
    machine.workloads -= set(names)
    machine.static_pods = {name: process for name, process in machine.static_pods.items() if name not in names}


def _images(machine, verb, names):
    if layout.CONTAINERD_UNIT not in machine.services:
        raise ConnectionRefusedError("containerd does not run")
    if verb == "list":
        return "\n".join(name for name, is_pinned in machine.images.items() if is_pinned)
    if verb == "label":
        machine.images[names[0]] = names[1].endswith("=pinned")
    else:
        # An archive holds nothing but its image's name.
        machine.images.setdefault(machine.disk.text(names[0]) if verb == "import" else names[1], False)
    return ""


def _upgrade_packages(machine, *, is_simulated):
    listed = "".join(f"Inst {name}\n" for name in machine.pending_updates)
    if machine.pending_updates and not is_simulated:
        machine.pending_updates = []
        machine.disk.put("/run/reboot-required", "")
    return listed


def _restore(world, machine, root, tool, source, flags):
    if tool != RESTORE_TOOL:
        raise FileNotFoundError(tool)
    if "help" in flags:
        return "--bump-revision"
    data = etcd.restore(world, machine, machine.disk.get(root + source[0]).content, flags)
    machine.disk.put(root + flags["data-dir"] + etcd.DATA.removeprefix(layout.ETCD_DIR), data, 0o600)
    return ""
