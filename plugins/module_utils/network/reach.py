"""Which ports of other hosts this one can reach, and which of its own are taken."""

from __future__ import annotations

import glob
import os
import socket
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..host import disk
from ..shared.calls import Probe
from ..shared.errors import HostError, NotYet


def blocked(probes: Sequence[Probe]) -> list[str]:
    """One sentence for each peer with ports out of reach."""
    pairs = [(probe["ip"], port) for probe in probes for port in probe["ports"]]
    with ThreadPoolExecutor(32) as pool:
        reasons = dict(zip(pairs, pool.map(obstacle, pairs)))
    sentences = []
    for probe in probes:
        if ports := [port for port in probe["ports"] if reasons[probe["ip"], port]]:
            sentences.append(
                f"cannot reach {probe['host']} at {probe['ip']} on TCP port {', '.join(map(str, ports))}"
                f" ({reasons[probe['ip'], ports[0]]}). Open the way between them, or set slipway_node_ip to addresses"
                " on a network that they share."
            )
    return sentences


def require(probes: Sequence[Probe]) -> None:
    if sentences := blocked(probes):
        raise HostError("\n".join(f"This host {sentence}" for sentence in sentences))


def obstacle(address: tuple[str, int], timeout: float = 4) -> str:
    try:
        socket.create_connection(address, timeout).close()
    except ConnectionRefusedError:
        pass  # The host answered: nothing listens there yet.
    except OSError as error:
        return error.strerror or str(error)
    return ""


def listeners(ports: Iterable[int]) -> dict[int, str]:
    """The process behind each of these TCP ports that is in use."""
    rows = [
        line.split() for table in ("tcp", "tcp6") for line in (disk.read(f"/proc/net/{table}") or "").splitlines()[1:]
    ]
    listening = {f"socket:[{row[9]}]": int(row[1].rsplit(":", 1)[1], 16) for row in rows if row[3] == "0A"}
    wanted = set(ports)
    sockets = {name: port for name, port in listening.items() if port in wanted}
    processes = dict.fromkeys(sockets.values(), "another program")
    for link in glob.glob("/proc/[0-9]*/fd/*") if sockets else ():
        with suppress(OSError, KeyError):
            processes[sockets[os.readlink(link)]] = (disk.read(f"/proc/{link.split('/')[2]}/comm") or "").strip()
    return processes


def require_free(ports: Iterable[int]) -> None:
    if taken := listeners(ports):
        raise NotYet(", ".join(f"{process} listens on {port}" for port, process in taken.items()))
