"""What a host tries before anything changes. Each function returns what speaks against the plan."""

import ssl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ..cluster import etcd
from ..host import capacity, data_dirs, disk, web
from ..network import neighbours, packets, reach
from ..shared import calls, layout
from ..shared.operations.examination import Fit


def external_etcd(request: calls.ExternalEtcd) -> list[str]:
    stem = f"{layout.KUBERNETES_DIR}/{layout.ETCD_CLIENT}"
    identity = request["identity"] or f"{disk.read(f'{stem}.crt')}\n{disk.read(f'{stem}.key')}"
    try:
        client = etcd.Etcd(request["endpoints"], web.tls(request["ca"], identity))
    except ssl.SSLError:
        return ["has no usable client certificate for etcd. Give slipway_etcd_cert with its own slipway_etcd_key."]
    troubles = client.troubles()
    if (any if request["needs_all"] else all)(troubles.values()):
        reasons = "; ".join(filter(None, troubles.values()))
        return [f"cannot use slipway_etcd_endpoints: {reasons}. Check them, slipway_etcd_ca and slipway_etcd_cert."]
    if request["prefix"] and client.has_keys(request["prefix"]):
        return [
            f"would take over another cluster's data, for slipway_etcd_endpoints has keys below {request['prefix']}."
            " Have them deleted, or give another etcd-prefix in slipway_api_server_args."
        ]
    return []


def ports(probes: Sequence[calls.Probe]) -> list[str]:
    return reach.blocked(probes)


def fitness(request: calls.Fitness) -> Fit:
    etcd_directory = request["etcd_directory"]
    return {
        "gauges": list(capacity.file_systems(request["image_directory"])),
        "paths": packets.measure(request["addresses"], request["largest"]),
        "disk_sync": capacity.time_sync(etcd_directory, 0.5) if etcd_directory else None,
    }


def data_folders(folders: Sequence[str]) -> list[str]:
    return list(data_dirs.obstacles(folders))


def vacated(endpoints: Sequence[str]) -> list[str]:
    """Another machine may have been given such an address. Only this cluster's have a certificate from its CAs."""
    cas = "".join(disk.read(f"{layout.KUBERNETES_DIR}/{name}") or "" for name in (layout.CA, layout.ETCD_CA))
    if not cas:
        return []
    context = web.tls(cas)

    def answers(endpoint: str) -> bool:
        return web.shakes_hands(endpoint, context)

    with ThreadPoolExecutor(len(endpoints)) as pool:
        answering = [endpoint for endpoint, is_up in zip(endpoints, pool.map(answers, endpoints)) if is_up]
    if not answering:
        return []
    return [
        f"still reaches this cluster at {', '.join(answering)}, which its hosts have left. If these hosts are clones,"
        " shut the originals down, or cut every way between the two."
    ]


def floating_address(address: str) -> list[str]:
    holder = neighbours.holder(address)
    if not holder:
        return []
    return [
        f"cannot float the address {address}, for the machine with the MAC address {holder} already answers for it."
        " Choose a free one."
    ]
