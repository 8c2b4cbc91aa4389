"""A host's disk: a private overlay on a shared Debian 13 root."""

import os
import shlex
import shutil
import uuid
from fnmatch import fnmatch
from pathlib import Path

from . import debian, hardening, reboots, security_modules, ssh, vm
from .flavour import Flavour
from .host import GATEWAY, Host
from .system import run

PACKAGES = (
    "ca-certificates,conntrack,dbus,firewalld,haproxy,iproute2,ipset,iptables,keepalived,kmod,libseccomp2,"
    "nftables,openssh-server,procps,python3,sudo,systemd-sysv,ufw"
)
_OFF_AT_FIRST = ("firewalld", "haproxy", "keepalived", "ufw")
_ADD_USER = "useradd --create-home --shell /bin/bash --uid 1000 ops"
# One for each login costs more than the login.
_NO_USER_MANAGER = "pam-auth-update --remove systemd"
# These act on the shared kernel or disk, or wait for a console or a network that is not there.
_MASKED = (
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "console-getty.service",
    "fstrim.timer",
    "getty.target",
    "proc-sys-fs-binfmt_misc.automount",
    "sys-kernel-config.mount",
    "sys-kernel-debug.mount",
    "sys-kernel-tracing.mount",
    "systemd-binfmt.service",
    "systemd-journald-audit.socket",
)
_FILES = {
    "etc/locale.conf": "LANG=C.UTF-8\n",
    "etc/sudoers.d/ops": "ops ALL=(ALL:ALL) NOPASSWD: ALL\n",
    # All connections come from one address, and tests break them on purpose.
    "etc/ssh/sshd_config.d/lab.conf": "HostKey /etc/ssh/lab_host_key\nMaxStartups 100\n",
    # So that every user can log in as soon as sshd answers.
    "etc/systemd/system/ssh.service.d/lab.conf": "[Unit]\nAfter=systemd-user-sessions.service\n",
    "etc/systemd/journald.conf.d/lab.conf": "[Journal]\nReadKMsg=no\nAudit=\nSystemMaxUse=64M\n",
}
_OF_CONTAINERS = {
    reboots.HOOK: reboots.HOOK_TEXT,
    # Only the settings of the host's own network namespace, and those of which it has private copies.
    "etc/systemd/system/systemd-sysctl.service.d/lab.conf": (
        "[Service]\nExecStart=\n"
        "ExecStart=/usr/lib/systemd/systemd-sysctl --prefix=/net/ipv4 --prefix=/net/ipv6 --prefix=/net/bridge"
        " --prefix=/fs/inotify/max_user_instances --prefix=/fs/inotify/max_user_watches --prefix=/vm/max_map_count\n"
    ),
}
_MODES = {"etc/sudoers.d/*": 0o440, "*.nmconnection": 0o600, reboots.HOOK: 0o755}


def base(host: Host, flavour: Flavour) -> Path:
    ways = flavour.ways(host)
    packages = [*(name for name in PACKAGES.split(",") if name not in ways.lacks), *ways.packages]
    units = [f"{name}.service" for name in _OFF_AT_FIRST if name in packages]
    commands = [_ADD_USER, f"systemctl disable {' '.join(units)}", _NO_USER_MANAGER]
    commands += hardening.COMMANDS if ways.is_hardened else ()
    commands += ways.commands
    if flavour.is_guest(host):
        packages += [vm.PACKAGES, *security_modules.PACKAGES[ways.security_module]]
        commands += security_modules.COMMANDS[ways.security_module]
        commands += [] if ways.has_network_manager else ["systemctl enable systemd-networkd"]
    if flavour.runtime == "crio":
        packages += ["crun", "podman"]
    hooks = [f'cp -a {shlex.quote(source)} "$1{place}"' for place, source in ways.folders().items()]
    hooks += [f'chroot "$1" {command}' for command in commands]
    options = ["--variant=minbase", f"--include={','.join(packages)}", *(f"--customize-hook={hook}" for hook in hooks)]
    return debian.bootstrap("host-root", flavour.suite(host), options)


def _files(host: Host, flavour: Flavour) -> dict[str, str]:
    ways = flavour.ways(host)
    is_guest = flavour.is_guest(host)
    key = ssh.PUBLIC_KEY.read_text()
    files = _FILES | (vm.FILES if is_guest else _OF_CONTAINERS) | ways.files(host)
    if not ways.has_network_manager:
        files["etc/resolv.conf"] = f"nameserver {GATEWAY}\n"
        files |= vm.network_files(host) if is_guest else {}
    if ways.is_hardened:
        files |= hardening.FILES
        files["etc/fstab"] = files.get("etc/fstab", "") + hardening.FSTAB
        files["etc/fstab"] += f"/var /var none bind,{','.join(hardening.VAR_OPTIONS)} 0 0\n" if is_guest else ""
    if flavour.suite(host) != "bookworm":  # whose sshd has no penalties yet
        files["etc/ssh/sshd_config.d/lab.conf"] += "PerSourcePenalties no\n"
    return files | {
        "etc/hostname": f"{host.name}\n",
        "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n::1 localhost ip6-localhost ip6-loopback\n",
        "etc/machine-id": f"{uuid.uuid4().hex}\n",
        "root/.ssh/authorized_keys": key,
        "home/ops/.ssh/authorized_keys": key,
    }


def create(host: Host, base_root: Path, flavour: Flavour) -> None:
    """Give an unmounted host a blank disk, in place of any that it has."""
    disk = host.folder / "disk"
    if disk.exists():
        shutil.rmtree(disk)
    upper = disk / "upper"
    upper.mkdir(parents=True)
    is_guest = flavour.is_guest(host)
    # containerd's overlays cannot sit on an overlay, so a container's /var is a plain folder.
    if not is_guest:
        run("cp", "-a", base_root / "var", disk / "var")
    for name, text in _files(host, flavour).items():
        path = (disk if name.startswith("var/") and not is_guest else upper) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(next((mode for pattern, mode in _MODES.items() if fnmatch(name, pattern)), 0o644))
    for name in ("root", "root/.ssh", "home/ops", "home/ops/.ssh"):
        (upper / name).chmod(0o700)
    run("chown", "-R", "1000:1000", upper / "home/ops")
    ssh.generate_key(upper / "etc/ssh/lab_host_key")
    for unit in _MASKED:
        (upper / "etc/systemd/system" / unit).symlink_to("/dev/null")
    (disk / "lower").symlink_to(base_root)  # the cache's path may hold characters that mount options cannot
    if is_guest:
        _make_guest_disks(host, flavour)


def _make_guest_disks(host: Host, flavour: Flavour) -> None:
    mount(host)
    try:
        if flavour.ways(host).security_module == "selinux":
            security_modules.label(host.folder / "root")
        vm.make_disks(host)
    finally:
        unmount(host)


def mount(host: Host) -> None:
    disk, root = host.folder / "disk", host.folder / "root"
    shutil.rmtree(disk / "work", ignore_errors=True)  # a volatile overlay refuses a used one
    (disk / "work").mkdir()
    root.mkdir(exist_ok=True)
    # Without volatile, each unmount would wait for the machine's whole disk to sync.
    options = f"lowerdir={disk}/lower,upperdir={disk}/upper,workdir={disk}/work,volatile"
    run("mount", "-t", "overlay", "overlay", "-o", options, root)


def unmount(host: Host) -> None:
    if os.path.ismount(host.folder / "root"):
        run("umount", "--lazy", host.folder / "root")
