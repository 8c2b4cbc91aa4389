"""All that a host can tell of itself and of its way to the others."""

from __future__ import annotations

import ctypes
import glob
import os
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ...host import capacity, sockets, web
from ...host.ledger import read_ledger
from ...host.process import doing
from ...network import packets, pod_links
from ...shared.calls import Probe
from ...shared.errors import NotYet
from ...shared.operations.examination import DiskSync, Examination, Examine, PodDns
from .. import dns
from . import services

# As containerd and CRI-O name a pod's network namespace.
_POD_NAMESPACES = "/run/netns/*????????-????-????-????-????????????"
_CLONE_NEWNET = 0x40000000


def _connect(ip: str, port: int) -> None:
    try:
        socket.create_connection((ip, port), 2).close()
    except OSError as error:
        raise NotYet(error.strerror or str(error)) from None


def _unconnected(probes: Sequence[Probe]) -> dict[str, dict[str, str]]:
    pairs = [(probe["ip"], port) for probe in probes for port in probe["ports"]]
    with ThreadPoolExecutor(len(pairs) or 1) as pool:
        errors = pool.map(lambda pair: services.error_of(partial(_connect, *pair)), pairs)
    found: dict[str, dict[str, str]] = {}
    for (ip, port), error in zip(pairs, errors):
        if error:
            found.setdefault(ip, {})[str(port)] = error
    return found


def _ask_from(namespace: str, server: str, name: str) -> str | None:
    """None if the pod has gone. Only the thread that asks enters the namespace, and it ends with the question."""

    def ask() -> str | None:
        try:
            descriptor = os.open(namespace, os.O_RDONLY)
        except OSError:
            return None
        has_failed = ctypes.CDLL(None).setns(descriptor, _CLONE_NEWNET)
        os.close(descriptor)
        return None if has_failed else _dns_error(server, name)

    with ThreadPoolExecutor(1) as own_thread:
        return own_thread.submit(ask).result()


def _dns_error(server: str, name: str) -> str:
    ask = partial(dns.ask, server, name)
    # Each query may go to another of CoreDNS's pods.
    return services.error_of(ask) and services.error_of(ask)


def _pod_dns(server: str, name: str) -> PodDns:
    error = None
    for namespace in sorted(glob.glob(_POD_NAMESPACES))[:2]:
        answer = _ask_from(namespace, server, name)
        if answer == "":
            return {"error": "", "is_from_pod": True}
        error = answer or error
    return {"error": error or _dns_error(server, name), "is_from_pod": bool(error)}


def examine(request: Examine) -> Examination:
    ledger = read_ledger()
    node = ledger["node"] if (ledger["node"] or {}).get("joined") else None
    reach_api = partial(web.check_health, f"https://{request['endpoint']}/livez")
    # A fault makes each of these wait, so they run side by side.
    with doing("trying its services, and its way to the other hosts"), ThreadPoolExecutor(6) as pool:
        units = pool.submit(services.of_units, ledger, request["runtime"])
        pods = pool.submit(services.of_static_pods, ledger)
        endpoint = pool.submit(services.error_of, reach_api) if node and request["endpoint"] else None
        paths = pool.submit(packets.measure, request["addresses"], request["largest"])
        unconnected = pool.submit(_unconnected, request["probes"])
        lookup = pool.submit(_pod_dns, *request["dns"]) if request["dns"] else None
    endpoint_error = endpoint.result() if endpoint else ""
    return {
        "services": units.result(),
        "static_pods": pods.result(),
        # An API server that is ill, or that turns an anonymous request away, has been reached too.
        "endpoint_error": "" if " answered " in endpoint_error else endpoint_error,
        "gauges": capacity.gauges(request["image_directory"]),
        "old_mtu": pod_links.with_old_mtu(node["fixed"]["cni"]) if node else None,
        "paths": paths.result(),
        "listening": sorted(set(sockets.listening().values())),
        "unconnected": unconnected.result(),
        "dns": lookup.result() if lookup else None,
        "disk_sync": None,
    }


def time_disk(directory: str) -> DiskSync | None:
    return capacity.time_sync(directory, 3)
