"""Which ports of other hosts this one can reach, and which of its own are taken."""

import glob
import os
import socket
from collections.abc import Container, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..host import disk, sockets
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


def clients(ports: Container[int]) -> dict[str, list[str]]:
    """By port, the addresses that are connected to it."""
    connected: dict[str, set[str]] = {}
    for each in sockets.tcp():
        if each.state == sockets.ESTABLISHED and each.port in ports:
            connected.setdefault(str(each.port), set()).add(each.peer)
    return {port: sorted(peers) for port, peers in connected.items()}


def listeners(ports: Iterable[int]) -> dict[int, str]:
    """The process behind each of these TCP ports that is in use."""
    wanted = set(ports)
    taken = {link: port for link, port in sockets.listening().items() if port in wanted}
    processes = dict.fromkeys(taken.values(), "another program")
    for link in glob.glob("/proc/[0-9]*/fd/*") if taken else ():
        with suppress(OSError, KeyError):
            processes[taken[os.readlink(link)]] = (disk.read(f"/proc/{link.split('/')[2]}/comm") or "").strip()
    return processes


def require_free(ports: Iterable[int]) -> None:
    if taken := listeners(ports):
        raise NotYet(", ".join(f"{process} listens on {port}" for port, process in taken.items()))
