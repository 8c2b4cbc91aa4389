"""The `ipvs` balancer: a virtual address in each node's kernel, which keepalived keeps on the ready API servers."""

from collections.abc import Mapping, Sequence

from ....module_utils.shared import layout
from ...base.files import File, Service, quoted, retired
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
# No client uses this port of the virtual address.
_READY_PORT = 6444
_PATIENCE = {"connect_timeout": 3, "retry": 2, "delay_before_retry": 1}


def _mark(ip: str) -> str:
    """A file that exists while this master is ready. systemd empties the folder when keepalived stops."""
    return f"/run/{layout.IPVS_UNIT.removesuffix('.service')}/ready-{ip}"


def _watched(ip: str) -> dict[str, object]:
    return {
        "notify_up": f'"/usr/bin/touch {_mark(ip)}"',
        "notify_down": f'"/usr/bin/rm -f {_mark(ip)}"',
        # All at once, or the first to pass would put the others out.
        "SSL_GET": {"url": {"path": "/readyz", "status_code": 200}, "warmup": 0, **_PATIENCE},
    }


def _serving(ip: str, backends: Sequence[str]) -> dict[str, object]:
    """The checks that a master takes connections, and is ready or no other master is."""
    others = " -a ".join(f"! -e {_mark(other)}" for other in backends if other != ip)
    wanted = {
        "misc_path": f'"/usr/bin/test -e {_mark(ip)} -o {others}"',
        # A busy node must not take its own slowness for the masters' failure.
        "misc_timeout": 30,
        "delay_loop": 1,
        "retry": 1,
        "delay_before_retry": 1,
    }
    return {"TCP_CHECK": _PATIENCE, **({"MISC_CHECK": wanted} if others else {})}


def _virtual_server(masters: Mapping[str, object]) -> dict[str, object]:
    return {
        "lb_algo": "rr",
        "lb_kind": "NAT",
        "protocol": "TCP",
        "delay_loop": 2,
        # A master gets no request until it has passed its checks.
        "alpha": None,
        **{f"real_server {ip} {layout.API_PORT}": checks for ip, checks in masters.items()},
    }


def config_file(backends: Sequence[str], settings: Settings) -> File:
    """keepalived takes out whatever fails a check, so /readyz is checked for a second virtual server.

    A sorry_server would be one fixed master, dead or not. SELinux lets keepalived run the three programs used here.
    """
    name = f"virtual_server {endpoint.virtual_address(settings)}"
    blocks = {
        "global_defs": keepalived.RUNS_SCRIPTS,
        f"{name} {layout.API_PORT}": _virtual_server({ip: _serving(ip, backends) for ip in backends}),
        f"{name} {_READY_PORT}": _virtual_server({ip: _watched(ip) for ip in backends}),
    }
    return keepalived.config_file(layout.IPVS_CONFIG, blocks)


def service(context: NodeContext) -> Service | None:
    settings = context.settings
    address = endpoint.virtual_address(settings)
    if settings.api_balancer != "ipvs":
        return retired(layout.IPVS_UNIT, context.state.owned, layout.IPVS_CONFIG)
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
