"""Booting a host as a QEMU guest with Debian's own kernel, for what a shared kernel cannot show."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from . import network, security_modules
from .host import GATEWAY, GATEWAY6, Host
from .system import LabError, run

PACKAGES = "initramfs-tools,linux-image-cloud-amd64,udev"
NEEDS = {"qemu-system-x86_64": "qemu-system-x86", "mke2fs": "e2fsprogs"}
_GIB = 1 << 30
# With fixed addresses, emulation translates a program once and not at each start. Coarse timers wake it less often.
_FOR_SPEED = "norandmaps mitigations=off init_on_alloc=0 nowatchdog highres=off"
FILES = {
    # The quickest under emulation.
    "etc/ssh/sshd_config.d/cipher.conf": "Ciphers chacha20-poly1305@openssh.com\n",
    "etc/fstab": "/dev/vda / ext4 defaults 0 0\n/dev/vdb none swap sw 0 0\n",
}


def network_files(host: Host) -> dict[str, str]:
    """A container gets its addresses from outside."""
    addresses = f"Address={host.address}/24\nAddress={host.address6}/64\nGateway={GATEWAY}\nGateway={GATEWAY6}"
    return {"etc/systemd/network/lab.network": f"[Match]\nName=eth0\n\n[Network]\n{addresses}\n"}


def make_disks(host: Host) -> None:
    """From the host's mounted root."""
    for name, size in (("root.img", 12 * _GIB), ("swap.img", _GIB // 8)):
        with (host.folder / name).open("wb") as image:
            image.truncate(size)
    run("mke2fs", "-q", "-F", "-t", "ext4", "-d", host.folder / "root", host.folder / "root.img")
    run("mkswap", host.folder / "swap.img")


def _processor() -> list[str]:
    # Some virtual machines have a /dev/kvm with no help from the processor. It opens, and boots nothing.
    is_assisted = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    if is_assisted and os.access("/dev/kvm", os.W_OK) and os.environ.get("SLIPWAY_LAB_ACCEL") != "tcg":
        return ["-accel", "kvm", "-cpu", "host"]
    # Emulated vector instructions hash and encrypt at half the speed of plain ones, or less.
    return ["-accel", "tcg,thread=multi", "-cpu", "qemu64"]


def start(host: Host, security_module: str) -> None:
    security = security_modules.KERNEL_ARGUMENTS[security_module]
    boot = host.folder / "disk/lower/boot"
    drives = [f"file={host.folder / name},format=raw,if=virtio,cache=unsafe" for name in ("root.img", "swap.img")]
    run(
        *network.enter(),
        *("qemu-system-x86_64", "-name", host.id, *_processor(), "-smp", "2", "-m", "3G"),
        *("-nodefaults", "-display", "none", "-serial", f"file:{host.folder / 'console.log'}"),
        *("-kernel", next(boot.glob("vmlinuz-*")), "-initrd", next(boot.glob("initrd.img-*"))),
        *("-append", f"root=/dev/vda rw console=ttyS0 net.ifnames=0 quiet {_FOR_SPEED} {security}"),
        *(word for drive in drives for word in ("-drive", drive)),
        *("-netdev", f"tap,id=lab,ifname={network.add_tap(host)},script=no,downscript=no"),
        *("-device", f"virtio-net-pci,netdev=lab,mac={network.mac(host.number)}", "-device", "virtio-rng-pci"),
        *("-daemonize", "-pidfile", host.folder / "qemu.pid"),
    )


def _pid(host: Host) -> int | None:
    """Only while it is still this guest's process."""
    with suppress(OSError, ValueError):
        pid = int((host.folder / "qemu.pid").read_text())
        return pid if host.id.encode() in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0") else None
    return None


def is_running(host: Host) -> bool:
    return _pid(host) is not None


def kill(host: Host) -> None:
    deadline = time.monotonic() + 30
    while pid := _pid(host):
        if time.monotonic() > deadline:
            raise LabError(f"the guest {host.name} does not end.")
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)
