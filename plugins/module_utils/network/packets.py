"""The delay to an address, and the largest packet that gets there. A host may have no `ping`, so this sends its own."""

from __future__ import annotations

import secrets
import socket
import struct
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..shared.calls import Path

_SMALL = 100
_TRIES = 3
_PATIENCE = 0.3
# From linux/in.h: never fragment.
_PMTUDISC_DO = 2


class _Family(NamedTuple):
    family: int
    protocol: int
    # The level and the numbers of the socket's options, which Python does not name.
    level: int
    discover_option: int
    mtu_option: int
    header_size: int
    request_type: int
    reply_type: int


_IPV4 = _Family(2, 1, level=0, discover_option=10, mtu_option=14, header_size=20, request_type=8, reply_type=0)
_IPV6 = _Family(10, 58, level=41, discover_option=23, mtu_option=24, header_size=40, request_type=128, reply_type=129)


def _checksum(data: bytes) -> int:
    """RFC 1071. For IPv6 the kernel replaces it."""
    padded = data + b"\0" * (len(data) % 2)
    total = sum(struct.unpack(f"!{len(padded) // 2}H", padded))
    return 0xFFFF - (total % 0xFFFF or 0xFFFF)


def _connected(address: str) -> tuple[socket.socket, _Family]:
    kind = _IPV6 if ":" in address else _IPV4
    sock = socket.socket(kind.family, socket.SOCK_RAW, kind.protocol)
    try:
        sock.setsockopt(kind.level, kind.discover_option, _PMTUDISC_DO)
        sock.connect((address, 0))
    except OSError:
        sock.close()
        raise
    return sock, kind


def _path_mtu(address: str) -> int:
    """As far as the kernel knows it, which is from the route and from what routers have told it."""
    sock, kind = _connected(address)
    with sock:
        return sock.getsockopt(kind.level, kind.mtu_option)


def _echo(address: str, size: int, patience: float) -> float | None:
    """The seconds that a packet of this size takes there and back. None if it is lost."""
    sock, kind = _connected(address)
    mark = secrets.token_bytes(12)
    body = mark.ljust(size - kind.header_size - 4, b"\0")
    head = bytes([kind.request_type, 0])
    with sock:
        began = time.monotonic()
        try:
            sock.send(head + struct.pack("!H", _checksum(head + b"\0\0" + body)) + body)
            while (left := began + patience - time.monotonic()) > 0:
                sock.settimeout(left)
                packet = sock.recv(1 << 16)
                reply = packet[(packet[0] & 15) * 4 :] if kind is _IPV4 else packet
                if reply[0] == kind.reply_type and reply[4:16] == mark:
                    return time.monotonic() - began
        except OSError:
            pass  # A time-out, or a router has said that the packet is too large.
    return None


def _measure(address: str, largest: int) -> Path | None:
    delays = [delay for _ in range(_TRIES) if (delay := _echo(address, _SMALL, _PATIENCE)) is not None]
    if not delays:
        return None
    delay = min(delays)
    patience = _PATIENCE + 2 * delay

    def passes(size: int, tries: int = _TRIES) -> bool:
        return any(_echo(address, size, patience) is not None for _ in range(tries))

    # A router that names a smaller size does no harm, and the next try takes that size.
    for _ in range(_TRIES + 1):
        wanted = min(largest, _path_mtu(address))
        if passes(wanted, tries=1):
            return {"delay": delay, "wanted": wanted, "largest": wanted}
    passing = _SMALL
    lost = wanted
    while lost - passing > 1:
        middle = (passing + lost) // 2
        if passes(middle, tries=2):
            passing = middle
        else:
            lost = middle
    # A link that loses packets of any size, or a host that has just gone, says nothing about sizes.
    if not passes(passing) or passes(wanted):
        return None
    return {"delay": delay, "wanted": wanted, "largest": passing}


def measure(addresses: Iterable[str], largest: int) -> dict[str, Path]:
    """Many networks pass no ping, so an address that answers none is left out, and is no fault."""

    def of(address: str) -> Path | None:
        try:
            return _measure(address, largest)
        except OSError:
            return None

    distinct = list(dict.fromkeys(addresses))
    with ThreadPoolExecutor(len(distinct) or 1) as pool:
        paths = list(pool.map(of, distinct))
    return {address: path for address, path in zip(distinct, paths) if path}
