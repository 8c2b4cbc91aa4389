"""A host's disk: a private overlay on a shared Debian 13 root."""

import os
import shutil
import uuid
from pathlib import Path

from . import debian, reboots, ssh, vm
from .flavour import Flavour
from .host import GATEWAY, Host
from .system import run

PACKAGES = (
    "ca-certificates,conntrack,dbus,firewalld,haproxy,iproute2,ipset,iptables,keepalived,kmod,libseccomp2,"
    "nftables,openssh-server,procps,python3,sudo,systemd-sysv,ufw"
)
_CUSTOMISE = (
    "useradd --create-home --shell /bin/bash --uid 1000 ops",
    "systemctl disable firewalld.service haproxy.service keepalived.service ufw.service",
    "pam-auth-update --remove systemd",  # a user manager for each login costs more than the login
)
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
    "etc/resolv.conf": f"nameserver {GATEWAY}\n",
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


def base(host: Host, flavour: Flavour) -> Path:
    commands = [*_CUSTOMISE, *(["systemctl enable systemd-networkd"] if flavour.vm else [])]
    hooks = [f'--customize-hook=chroot "$1" {command}' for command in commands]
    packages = f"{PACKAGES},{vm.PACKAGES}" if flavour.vm else PACKAGES
    packages += ",crun,podman" if flavour.runtime == "crio" else ""
    return debian.bootstrap("host-root", flavour.suite(host), ["--variant=minbase", f"--include={packages}", *hooks])


def create(host: Host, base_root: Path, flavour: Flavour) -> None:
    """Give an unmounted host a blank disk, in place of any that it has."""
    disk = host.folder / "disk"
    if disk.exists():
        shutil.rmtree(disk)
    upper = disk / "upper"
    key = ssh.PUBLIC_KEY.read_text()
    files = _FILES | (vm.files(host) if flavour.vm else _OF_CONTAINERS)
    if flavour.suite(host) != "bookworm":  # whose sshd has no penalties yet
        files["etc/ssh/sshd_config.d/lab.conf"] += "PerSourcePenalties no\n"
    files |= {
        "etc/hostname": f"{host.name}\n",
        "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n::1 localhost ip6-localhost ip6-loopback\n",
        "etc/machine-id": f"{uuid.uuid4().hex}\n",
        "root/.ssh/authorized_keys": key,
        "home/ops/.ssh/authorized_keys": key,
    }
    for name, text in files.items():
        (upper / name).parent.mkdir(parents=True, exist_ok=True)
        (upper / name).write_text(text)
    for name in ("root", "root/.ssh", "home/ops", "home/ops/.ssh"):
        (upper / name).chmod(0o700)
    (upper / "etc/sudoers.d/ops").chmod(0o440)
    if not flavour.vm:
        (upper / reboots.HOOK).chmod(0o755)
    run("chown", "-R", "1000:1000", upper / "home/ops")
    ssh.generate_key(upper / "etc/ssh/lab_host_key")
    for unit in _MASKED:
        (upper / "etc/systemd/system" / unit).symlink_to("/dev/null")
    # containerd's overlays cannot sit on an overlay, so /var is a plain folder.
    run("cp", "-a", base_root / "var", disk / "var")
    (disk / "lower").symlink_to(base_root)  # the cache's path may hold characters that mount options cannot
    if flavour.vm:
        mount(host)
        try:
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
