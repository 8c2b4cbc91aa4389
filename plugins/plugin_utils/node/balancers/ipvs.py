"""The `ipvs` balancer: a virtual address in each node's kernel, which keepalived keeps on the ready API servers."""

from collections.abc import Sequence

from ....module_utils.shared import layout
from ...base.files import File, Service, quoted
from ...settings import endpoint
from ...settings.table import Settings
from .. import agents
from ..context import NodeContext
from . import keepalived

SYSCTLS = {
    # Otherwise a firewall takes the API server's replies for invalid packets.
    "net/ipv4/vs/conntrack": "1",
    # Cut the connections of a master that is taken out.
    "net/ipv4/vs/expire_nodest_conn": "1",
}


def config_file(backends: Sequence[str], settings: Settings) -> File:
    check = {"url": {"path": "/readyz", "status_code": 200}, "connect_timeout": 3, "retry": 2, "delay_before_retry": 1}
    server = {
        "lb_algo": "rr",
        "lb_kind": "NAT",
        "protocol": "TCP",
        "delay_loop": 2,
        # A master gets no request until it has passed a check.
        "alpha": None,
        **{f"real_server {ip} {layout.API_PORT}": {"SSL_GET": check} for ip in backends},
    }
    name = f"virtual_server {endpoint.virtual_address(settings)} {layout.API_PORT}"
    return keepalived.config_file(layout.IPVS_CONFIG, {name: server})


def service(context: NodeContext) -> Service | None:
    settings, address = context.settings, endpoint.virtual_address(context.settings)
    if settings.api_balancer != "ipvs":
        return None
    # IPVS keeps a request's route when it picks the node's own API server, so that route must be a local one.
    # Its source is the node's address, to which the other masters can answer.
    route = f"local {address} dev lo src {context.node.ip}"
    before_start = [f"ip route replace {route}"]
    files = [config_file(context.cluster.backends, settings)]
    if settings.ipvs_name:
        # At each start, because cloud-init may write /etc/hosts anew at boot.
        before_start.append(
            f"{quoted(context.state.python)} -I {layout.HOSTS_ENTRY_SCRIPT} {address} {settings.ipvs_name}"
        )
        files.append(File(layout.HOSTS_ENTRY_SCRIPT, agents.source("network/hosts_entry.py"), needs="restart"))
    about = "This node's IPVS balancer for the Kubernetes API"
    around = {"ExecStartPre": before_start, "ExecStopPost": [f"-ip route delete {route}"]}
    unit = keepalived.unit(layout.IPVS_UNIT, about, "check", layout.IPVS_CONFIG, around, Before=layout.KUBELET_UNIT)
    return Service(layout.IPVS_UNIT, (unit, *files))
