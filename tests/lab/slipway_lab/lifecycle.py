"""The commands that change the lab."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from . import brought, bundle, container, derived, disk, flavour, hardening, network, saved, ssh, vm
from .flavour import Flavour
from .host import BASTION, OTHER_SUBNET, SUBNET, Host, all_hosts, allocate, find
from .paths import INVENTORY, STATE
from .system import LabError, say

_BOOT_SECONDS = {"container": 90, "guest": 600}


def up(masters: int, nodes: int, version: str, kind: Flavour) -> None:
    from . import inventory  # needs the venv, which `down` must do without

    if not (kind.vm or Path("/proc/sys/net/bridge").is_dir()):
        raise LabError("the hosts need br_netfilter, and the lab loads no module. Run `modprobe br_netfilter`.")
    for part in {kind.cni, kind.runtime} & {"calico", "flannel", "crio"}:
        brought.require(part, version)
    if kind.runtime == "crio" and kind.debian != "13":
        raise LabError("--runtime crio needs --debian 13, whose libraries the lab's conmon and crun load.")
    if kind.like != "debian" and kind.debian != "13":
        raise LabError(f"--like {kind.like} needs --debian 13, whose packages give the hosts those ways.")
    hosts: list[Host] = []
    for prefix, count in (("m", masters), ("w", nodes)):
        for number in range(1, count + 1):
            hosts.append(allocate(f"{prefix}{number}", hosts))
    machines = [*hosts, BASTION] if kind.has_bastion else hosts
    # Build first, so that a failure leaves the running lab alone.
    with ThreadPoolExecutor() as pool:
        building = pool.submit(lambda: [disk.base(host, kind) for host in machines])
        bundle_folder = bundle.ensure(version)
    roots = building.result()
    if kind.debian != "13":
        bundle_folder = derived.for_debian_12(bundle_folder)
    down()
    STATE.mkdir(mode=0o700, parents=True)
    kind.save()
    ssh.prepare()
    network.create()
    for host, root in zip(machines, roots, strict=True):
        disk.create(host, root, kind)
        _power_on(host)
    inventory.create(hosts, version, bundle_folder, kind)
    for host in machines:
        _wait_for_sshd(host)
    say(f"up, with the bundle of Kubernetes {version}: {' '.join(host.name for host in hosts)}")


def add(name: str) -> None:
    from . import inventory

    host, kind = allocate(name, all_hosts()), flavour.current()
    base_root = disk.base(host, kind)
    inventory.add(host, kind)
    disk.create(host, base_root, kind)
    start(name)


def start(name: str) -> None:
    host = find(name)
    if not _is_running(host):
        _power_off(host)  # it may have halted by itself, which leaves its mounts and cgroups
        _power_on(host)
    _wait_for_sshd(host)


def stop(name: str) -> None:
    _power_off(find(name))


def move(name: str, address: str) -> None:
    from . import inventory

    host, kind = find(name), flavour.current()
    if kind.is_guest(host) or kind.ways(host).has_network_manager:
        raise LabError(f"{name} sets its own addresses. Only a plain container can be moved.")
    if address.rpartition(".")[0] not in (SUBNET, OTHER_SUBNET):
        raise LabError(f"{address} is on neither {SUBNET}.0/24 nor {OTHER_SUBNET}.0/24.")
    _power_off(host)
    (host.folder / "address").write_text(address)
    inventory.add(host, kind)
    start(name)


def wipe(name: str) -> None:
    host, kind = find(name), flavour.current()
    base_root = disk.base(host, kind)
    _power_off(host)
    disk.create(host, base_root, kind)
    _power_on(host)
    _wait_for_sshd(host)


def save(name: str) -> None:
    saved.folder(name)  # a bad name is refused while the hosts still run
    if flavour.current().vm:
        raise LabError("only a lab of containers can be saved.")
    _power_all_off()
    saved.write(name)
    _boot_all()


def load(name: str) -> None:
    if not saved.is_intact(name):
        raise LabError(f"there is no intact saved lab {name!r}. Make it with `lab save {name}`.")
    down()
    STATE.mkdir(mode=0o700, parents=True)
    saved.read(name)
    ssh.prepare()
    network.create()
    _boot_all()
    say(f"up, as it was saved: {' '.join(host.name for host in all_hosts())}")


def down() -> None:
    _power_all_off()
    ssh.close_connections()
    network.remove_all()
    if STATE.exists():
        shutil.rmtree(STATE)
    shutil.rmtree(INVENTORY, ignore_errors=True)
    with suppress(OSError):  # tests may keep files of their own there
        INVENTORY.parent.rmdir()


def _boot_all() -> None:
    for host in all_hosts():
        _power_on(host)
    for host in all_hosts():
        _wait_for_sshd(host)


def _power_all_off() -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(_power_off, all_hosts()))


def _is_running(host: Host) -> bool:
    return vm.is_running(host) or container.is_running(host)


def _power_on(host: Host) -> None:
    kind = flavour.current()
    ways = kind.ways(host)
    if kind.is_guest(host):
        vm.start(host, ways.security_module)
        return
    disk.mount(host)
    network.connect(host)
    if not ways.has_network_manager:
        network.assign_addresses(host)
    container.start(host, hardening.VAR_OPTIONS if ways.is_hardened else ())


def _power_off(host: Host) -> None:
    network.unplug(host)  # first, or dying processes would close their connections politely
    container.kill(host)
    vm.kill(host)
    ssh.close_connections(host)
    network.remove(host.id)
    disk.unmount(host)


def _wait_for_sshd(host: Host) -> None:
    seconds = _BOOT_SECONDS["guest" if flavour.current().vm else "container"]
    deadline = time.monotonic() + seconds
    while not ssh.answers(host):
        if not _is_running(host):
            raise LabError(f"{host.name} halted while booting:\n{container.console(host)}")
        if time.monotonic() > deadline:
            raise LabError(f"{host.name} runs, but its sshd did not answer within {seconds} s.")
        time.sleep(0.1)
