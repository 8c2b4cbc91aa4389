"""Each node's own HAProxy in front of the API servers.

It runs from the files of its image under systemd, because `kubeadm join` needs it before there is a kubelet,
and because a restart of the runtime must not cut the node off.
"""

import posixpath
from collections.abc import Iterable, Sequence

from ....module_utils.shared import haproxy, layout
from ...artifacts import catalog
from ...base.files import NOTICE, File, Service, retired, unit_file
from ...settings.table import Settings
from ..context import NodeContext


def _relay(endpoint: str, health: str, backends: Iterable[str], port: int, may_hang: bool) -> list[str]:
    return [
        f"bind {endpoint}",
        "balance roundrobin",
        f"option httpchk GET {health}",
        "http-check expect status 200",
        # A check sends nothing secret. Clients verify the server themselves, through the plain TCP relay.
        (
            "default-server check check-ssl verify none inter 2s fastinter 1s downinter 1s fall 3 rise 1 on-marked-down"
            " shutdown-sessions"
        ),
        *(haproxy.AGAINST_HANGING if may_hang else ()),
        *(f"server {ip} {layout.host_port(ip, port)}" for ip in backends),
    ]


def config(
    backends: Sequence[str],
    api: str | None = layout.BALANCER_ENDPOINT,
    *,
    registry: bool = False,
    may_hang: bool = True,
) -> str:
    """`api` is the address to listen on. HAProxy takes as many connections as its unit's LimitNOFILE allows."""
    sections = {
        "global": [
            "nbthread 1",
            "spread-checks 20",
            # After a reload the old process checks no health, so its connections must not linger.
            "hard-stop-after 20s",
        ],
        "defaults": [
            "mode tcp",
            "option tcpka",
            "option redispatch 1",
            "retries 3",
            "timeout connect 1s",
            "timeout check 3s",
            # Watches and `kubectl logs --follow` are silent for long.
            "timeout client 4h",
            "timeout server 4h",
            "timeout client-fin 10s",
            "timeout server-fin 10s",
        ],
    }
    if api:
        sections["listen api"] = _relay(api, "/readyz", backends, layout.API_PORT, may_hang)
    if registry:
        sections["listen registry"] = _relay(layout.REGISTRY_ENDPOINT, "/", backends, layout.REGISTRY_PORT, may_hang)
    return NOTICE + "".join(f"{name}\n" + "".join(f"  {line}\n" for line in lines) for name, lines in sections.items())


def config_file(backends: Sequence[str], settings: Settings) -> File:
    api = layout.BALANCER_ENDPOINT if settings.api_balancer == "haproxy" else None
    content = config(backends, api, registry=settings.embedded_registry, may_hang=bool(settings.haproxy_image))
    return File(layout.BALANCER_CONFIG, content, needs="reload")


def service(context: NodeContext) -> Service | None:
    """The node's HAProxy. With another balancer for the API, it serves the embedded registry alone."""
    if not catalog.runs_haproxy(context.settings):
        return retired(layout.BALANCER_UNIT, context.state.owned, layout.BALANCER_CONFIG)
    unit = unit_file(
        layout.BALANCER_UNIT,
        "This node's balancer for the Kubernetes API",
        {
            "RootDirectory": context.root_of("haproxy"),
            "BindReadOnlyPaths": posixpath.dirname(layout.BALANCER_CONFIG),
            "MountAPIVFS": "yes",
            "DynamicUser": "yes",
            "LimitNOFILE": "8192",
            "OOMScoreAdjust": "-999",
            "ExecStart": f"/usr/local/sbin/haproxy -W -db -f {layout.BALANCER_CONFIG}",
            # The image may have no kill of its own.
            "RootDirectoryStartOnly": "yes",
            "ExecReload": f"+systemctl kill --kill-who=main --signal=USR2 {layout.BALANCER_UNIT}",
        },
        After="network.target",
        Before=layout.KUBELET_UNIT,
    )
    return Service(
        layout.BALANCER_UNIT,
        (unit, config_file(context.cluster.backends, context.settings)),
        f"tcp://{layout.BALANCER_ENDPOINT if context.settings.api_balancer == 'haproxy' else layout.REGISTRY_ENDPOINT}",
    )
