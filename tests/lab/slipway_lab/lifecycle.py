"""The commands that change the lab."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from . import bundle, container, disk, network, ssh
from .host import Host, all_hosts, allocate, find
from .paths import INVENTORY, STATE
from .system import LabError, say

_BOOT_SECONDS = 90


def up(masters: int, nodes: int, version: str) -> None:
    from . import inventory  # needs the venv, which `down` must do without

    hosts: list[Host] = []
    for prefix, count in (("m", masters), ("w", nodes)):
        for number in range(1, count + 1):
            hosts.append(allocate(f"{prefix}{number}", hosts))
    # Build first, so that a failure leaves the running lab alone.
    with ThreadPoolExecutor() as pool:
        base = pool.submit(disk.base)
        bundle_folder = bundle.ensure(version)
    base_root = base.result()
    down()
    STATE.mkdir(mode=0o700, parents=True)
    ssh.prepare()
    network.create()
    for host in hosts:
        disk.create(host, base_root)
        _power_on(host)
    inventory.create(hosts, version, bundle_folder)
    for host in hosts:
        _wait_for_sshd(host)
    say(f"up, with the bundle of Kubernetes {version}: {' '.join(host.name for host in hosts)}")


def add(name: str) -> None:
    from . import inventory

    host, base_root = allocate(name, all_hosts()), disk.base()
    inventory.add(host)
    disk.create(host, base_root)
    start(name)


def start(name: str) -> None:
    host = find(name)
    if not container.is_running(host):
        _power_off(host)  # it may have halted by itself, which leaves its mounts and cgroups
        _power_on(host)
    _wait_for_sshd(host)


def stop(name: str) -> None:
    _power_off(find(name))


def wipe(name: str) -> None:
    host, base_root = find(name), disk.base()
    _power_off(host)
    disk.create(host, base_root)
    _power_on(host)
    _wait_for_sshd(host)


def down() -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(_power_off, all_hosts()))
    ssh.close_connections()
    network.remove_all()
    if STATE.exists():
        shutil.rmtree(STATE)
    shutil.rmtree(INVENTORY, ignore_errors=True)
    with suppress(OSError):  # tests may keep files of their own there
        INVENTORY.parent.rmdir()


def _power_on(host: Host) -> None:
    disk.mount(host)
    network.connect(host)
    container.start(host)


def _power_off(host: Host) -> None:
    network.unplug(host)  # first, or dying processes would close their connections politely
    container.kill(host)
    ssh.close_connections(host)
    network.remove(host.id)
    disk.unmount(host)


def _wait_for_sshd(host: Host) -> None:
    deadline = time.monotonic() + _BOOT_SECONDS
    while not ssh.answers(host):
        if not container.is_running(host):
            raise LabError(f"{host.name} halted while booting:\n{container.console(host)}")
        if time.monotonic() > deadline:
            raise LabError(f"{host.name} runs, but its sshd did not answer within {_BOOT_SECONDS} s.")
        time.sleep(0.1)
