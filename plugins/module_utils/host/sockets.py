"""The host's TCP sockets, as /proc lists them."""

import glob
import ipaddress
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from . import disk

ESTABLISHED = "01"
LISTENING = "0A"


class Socket(NamedTuple):
    # What a descriptor of it links to.
    link: str
    state: str
    port: int
    peer: str


def _address(words: str) -> str:
    """The kernel prints each 32 bits as a number of this machine."""
    packed = b"".join(struct.pack("=I", int(words[at : at + 8], 16)) for at in range(0, len(words), 8))
    address = ipaddress.ip_address(packed)
    return str(getattr(address, "ipv4_mapped", None) or address)


def tcp() -> Iterator[Socket]:
    for table in ("tcp", "tcp6"):
        for row in map(str.split, (disk.read(f"/proc/net/{table}") or "").splitlines()[1:]):
            port = int(row[1].partition(":")[2], 16)
            yield Socket(f"socket:[{row[9]}]", row[3], port, _address(row[2].partition(":")[0]))


def listening() -> dict[str, int]:
    """The port of each listening socket, by its link."""
    return {each.link: each.port for each in tcp() if each.state == LISTENING}


def ports_of(pid: int) -> set[int]:
    """The ports on which a process listens."""
    ports = listening()
    held = set()
    for link in glob.glob(f"/proc/{pid}/fd/*"):
        with suppress(OSError, KeyError):
            held.add(ports[os.readlink(link)])
    return held
