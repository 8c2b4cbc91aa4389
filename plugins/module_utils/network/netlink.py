"""The host's addresses and default routes, from the kernel itself: a blank host may not have `ip` yet."""

import os
import socket
import struct
from collections.abc import Iterator

from ..shared.state import Address, Route

# From linux/rtnetlink.h. The requests.
_GET_LINKS = 18
_GET_ADDRESSES = 22
_GET_ROUTES = 26
# A link's attributes.
_HARDWARE = 1
_NAME = 3
_MTU = 4
# An address's.
_ADDRESS = 1
_LOCAL = 2
# A route's.
_DEVICE = 4
_METRIC = 6
_SOURCE = 7
_NEXT_HOPS = 9
# A request's flags, the kinds of message that end an answer, and values in the headers.
_DUMP = 0x301
_ERROR = 2
_DONE = 3
_GLOBAL = 0
_TEMPORARY = 1
_MAIN_TABLE = 254
_UNICAST = 1
_ETHERNET = 1
_FAMILIES: dict[int, int] = {socket.AF_INET: 4, socket.AF_INET6: 6}


def _records(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes alike start with their length and type, and are padded to four bytes."""
    at = 0
    while at < len(data):
        size, kind = struct.unpack_from(header, data, at)
        yield kind, data[at + struct.calcsize(header) : at + size]
        at += (size + 3) & ~3


def _dump(request: int, header: str) -> Iterator[tuple[tuple[int, ...], dict[int, bytes]]]:
    size = struct.calcsize(header)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as sock:
        sock.send(struct.pack(f"=IHH{8 + size}x", 16 + size, request, _DUMP))
        while True:
            for kind, body in _records(sock.recv(1 << 20), "=IH10x"):
                if kind == _DONE:
                    return
                if kind == _ERROR:
                    code = -struct.unpack_from("=i", body)[0]
                    raise OSError(code, os.strerror(code))
                yield struct.unpack_from(header, body), dict(_records(body[size:], "=HH"))


def _number(value: bytes, offset: int = 0) -> int:
    return int(struct.unpack_from("=I", value, offset)[0])


def _links() -> dict[int, tuple[str, int]]:
    links = _dump(_GET_LINKS, "=4xI8x")
    return {index: (os.fsdecode(attrs[_NAME].rstrip(b"\0")), _number(attrs[_MTU])) for (index,), attrs in links}


def mtus() -> dict[str, int]:
    return dict(_links().values())


def ethernet_addresses() -> dict[str, bytes]:
    """The MAC address of each Ethernet device."""
    links = _dump(_GET_LINKS, "=2xH12x")
    return {os.fsdecode(attrs[_NAME].rstrip(b"\0")): attrs[_HARDWARE] for (kind,), attrs in links if kind == _ETHERNET}


def addresses() -> list[Address]:
    """The global addresses, in the order of their devices."""
    links = _links()
    return [
        Address(
            socket.inet_ntop(family, attrs.get(_LOCAL) or attrs[_ADDRESS]),
            prefix,
            *links[index],
            temporary=family == socket.AF_INET6 and bool(flags & _TEMPORARY),
        )
        for (family, prefix, flags, scope, index), attrs in sorted(
            _dump(_GET_ADDRESSES, "=BBBBI"), key=lambda record: record[0][4]
        )
        if family in _FAMILIES and scope == _GLOBAL and index in links
    ]


def default_routes() -> list[Route]:
    """Each family's default routes, with the preferred first."""
    links = _links()
    defaults = [
        (family, attrs)
        for (family, prefix, table, kind), attrs in _dump(_GET_ROUTES, "=BB2xB2xB4x")
        if family in _FAMILIES and (prefix, table, kind) == (0, _MAIN_TABLE, _UNICAST)
    ]
    return [
        {
            "family": _FAMILIES[family],
            "device": links[_number(attrs[_DEVICE]) if _DEVICE in attrs else _number(attrs[_NEXT_HOPS], 4)][0],
            "source": socket.inet_ntop(family, attrs[_SOURCE]) if _SOURCE in attrs else None,
        }
        for family, attrs in sorted(defaults, key=lambda route: (route[0], _number(route[1].get(_METRIC, bytes(4)))))
        if _DEVICE in attrs or _NEXT_HOPS in attrs
    ]
