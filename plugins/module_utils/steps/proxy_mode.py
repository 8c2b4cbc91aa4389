"""Removing what kube-proxy's IPVS mode leaves in the kernel. The mode `iptables` removes none of it itself."""

from ..host import process, web
from ..host.ledger import Host
from ..network import net_cleanup, netlink
from ..shared import calls, layout
from ..shared.errors import HostError, NotYet


def leave_ipvs(host: Host, request: calls.ProxyMode) -> None:
    def check() -> str:
        mode = web.request(f"http://{request['metrics']}/proxyMode", timeout=4).strip()
        if mode == "ipvs":
            raise NotYet("it still runs in the mode ipvs")
        # It is healthy once it has written its own rules.
        web.check_health(f"http://{request['health']}/livez")
        return mode

    mode = process.wait_for("kube-proxy to serve in its new mode", check, request["timeout"], interval=0.5)
    net_cleanup.clean_ipvs_mode(mode)
    if any(address.device == layout.IPVS_DEVICE for address in netlink.addresses()):
        raise HostError(f"The interface {layout.IPVS_DEVICE} is still there. Delete it with `ip link delete`.")
    host.did("remove", "kube-proxy's IPVS rules")
