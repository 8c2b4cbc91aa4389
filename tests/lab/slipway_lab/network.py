"""A bridge in a network namespace of its own, with no way out."""

import os
from pathlib import Path

from .host import GATEWAY, GATEWAY6, OTHER_SUBNET, Host
from .paths import LAB_ID
from .system import run, succeeds

_NAMESPACES = Path("/run/netns")
_HAS_IPV6 = Path("/proc/sys/net/ipv6").is_dir()
LAB = f"slipway-{LAB_ID}"


def path(namespace: str) -> Path:
    return _NAMESPACES / namespace


def enter(namespace: str = LAB) -> list[str]:
    """A command prefix. Unlike `ip netns exec` it keeps the caller's mounts, so `lab` works inside `lab run`."""
    return ["nsenter", f"--net={path(namespace)}", "--"]


def is_up() -> bool:
    return os.path.ismount(path(LAB))  # after a restart of the machine, an empty file may be left


def create() -> None:
    _add_namespace(LAB)
    # A fixed MAC, or the bridge would borrow a port's and change it whenever that host stops.
    _ip(LAB, "link", "add", "br0", "address", mac(1), "type", "bridge")
    _ip(LAB, "address", "add", f"{GATEWAY}/24", "dev", "br0")
    _ip(LAB, "address", "add", f"{OTHER_SUBNET}.1/24", "dev", "br0")
    _ip(LAB, "link", "set", "br0", "up")
    if _HAS_IPV6:
        _ip(LAB, "address", "add", f"{GATEWAY6}/64", "dev", "br0", "nodad")


def connect(host: Host) -> None:
    _add_namespace(host.id)
    peer = ["peer", "name", "eth0", "address", mac(host.number), "netns", host.id]
    _ip(LAB, "link", "add", _port(host), "type", "veth", *peer)
    _ip(LAB, "link", "set", _port(host), "master", "br0", "up")
    succeeds("ip", "-n", LAB, "neighbour", "flush", "to", host.address)  # forget that it was unreachable


def assign_addresses(host: Host) -> None:
    _ip(host.id, "address", "add", f"{host.address}/24", "dev", "eth0")
    _ip(host.id, "link", "set", "eth0", "up")
    _ip(host.id, "route", "add", "default", "via", host.gateway)
    if _HAS_IPV6:
        _ip(host.id, "address", "add", f"{host.address6}/64", "dev", "eth0", "nodad")
        _ip(host.id, "route", "add", "default", "via", GATEWAY6)


def add_tap(host: Host) -> str:
    """The port of a guest, which sets its own addresses."""
    _ip(LAB, "tuntap", "add", _port(host), "mode", "tap")
    _ip(LAB, "link", "set", _port(host), "master", "br0", "up")
    succeeds("ip", "-n", LAB, "neighbour", "flush", "to", host.address)
    return _port(host)


def unplug(host: Host) -> None:
    succeeds("ip", "-n", LAB, "link", "delete", _port(host))  # fails when it is unplugged already


def remove(namespace: str) -> None:
    if path(namespace).exists():
        run("ip", "netns", "delete", namespace)


def remove_all() -> None:
    for entry in _NAMESPACES.glob(f"{LAB}-*"):
        remove(entry.name)
    remove(LAB)


def _add_namespace(namespace: str) -> None:
    remove(namespace)
    run("ip", "netns", "add", namespace)
    _ip(namespace, "link", "set", "lo", "up")
    # A new namespace inherits forwarding from the machine.
    switch_off = 'for f in ipv4/ip_forward ipv6/conf/all/forwarding; do [ ! -e "$0/$f" ] || echo 0 >"$0/$f"; done'
    run(*enter(namespace), "sh", "-ec", switch_off, "/proc/sys/net")


def _ip(namespace: str, *arguments: str) -> None:
    run("ip", "-n", namespace, *arguments)


def _port(host: Host) -> str:
    return f"v{host.number}"


def mac(number: int) -> str:
    return f"02:77:00:00:00:{number:02x}"
