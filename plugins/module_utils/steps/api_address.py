"""Taking the floating address over from kube-vip, and waiting until one master serves at it."""

from ..cluster import api_address
from ..host import disk, process, units
from ..host.ledger import Host
from ..network import neighbours
from ..runtime import cri
from ..shared import calls, layout
from ..shared.errors import NotYet
from . import changing

# VRRP settles within two seconds.
_ELECTION_SECONDS = 15


def take_over(host: Host, request: calls.TakeOver) -> None:
    """The service is enabled first, so that a master which loses its power comes back with one of the two."""
    kube_vip = request["kube_vip"]
    timeout = request["timeout"]
    units.converge(host, {**request["service"], "running": False}, timeout)
    if manifest := disk.read(kube_vip["manifest"]):
        disk.write(layout.KUBE_VIP_MANIFEST, manifest, 0o600)
    host.remove([kube_vip["manifest"]])
    socket = host.ledger.get("socket", layout.CONTAINERD_SOCKET)
    for pod_id in cri.pod_ids(socket, f"{kube_vip['pod']}-{host.ledger['node']['name']}"):
        cri.remove_pod(socket, pod_id, timeout)
    units.converge(host, request["service"], timeout)


def wait_until_served(request: calls.FloatingAddress) -> None:
    address = request["address"]

    def check() -> None:
        if api_address.is_held() and (other := neighbours.holder(address)):
            raise NotYet(
                f"the machine with the MAC address {other} holds it too. Let VRRP, which is IP protocol 112 by"
                " multicast, pass between the masters; or remove slipway_floating_address."
            )

    endpoint = layout.host_port(address, layout.API_PORT)
    changing.reach_endpoint(calls.Reach(endpoint=endpoint, masters=[request["ip"]], timeout=request["timeout"]))
    process.wait_for(f"one master alone to hold {address}", check, _ELECTION_SECONDS, interval=1)
