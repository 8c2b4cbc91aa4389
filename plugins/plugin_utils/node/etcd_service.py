"""A member of etcd apart from the masters. It runs from the files of kubeadm's image, and needs no kubelet."""

from ...module_utils.shared import etcd_members, layout
from ..artifacts import etcd_releases
from ..base.files import Service, quoted, unit_file
from ..formats import kinds
from ..kubeadm import components
from ..pki import certificates
from .context import NodeContext

_CERTIFICATES = f"{layout.PKI_DIR}/etcd"


def _flags(context: NodeContext) -> dict[str, list[str]]:
    """The flags that kubeadm gives a stacked member, and then the user's."""
    ip = context.node.ip
    version = etcd_releases.version_of(context.image("etcd"))
    loopback = "::1" if kinds.family(ip) == 6 else "127.0.0.1"
    tls = {
        f"{side}{flag}": value
        for side, stem in (("", "server"), ("peer-", "peer"))
        for flag, value in {
            "cert-file": f"{_CERTIFICATES}/{stem}.crt",
            "key-file": f"{_CERTIFICATES}/{stem}.key",
            "trusted-ca-file": f"{_CERTIFICATES}/ca.crt",
            "client-cert-auth": "true",
        }.items()
    }
    checks = (
        {"experimental-initial-corrupt-check": "true", "experimental-watch-progress-notify-interval": "5s"}
        if version and version.minor < 6
        else {"feature-gates": "InitialCorruptCheck=true", "watch-progress-notify-interval": "5s"}
    )
    own = {
        "name": context.node.name,
        "data-dir": layout.ETCD_DIR,
        "listen-client-urls": f"{etcd_members.client_url(loopback)},{etcd_members.client_url(ip)}",
        "advertise-client-urls": etcd_members.client_url(ip),
        "listen-peer-urls": etcd_members.peer_url(ip),
        "initial-advertise-peer-urls": etcd_members.peer_url(ip),
        "listen-metrics-urls": f"http://{layout.host_port(loopback, 2381)}",
        "snapshot-count": "10000",
        **tls,
        **checks,
    }
    return {name: [value] for name, value in own.items()} | given_flags(context)


def given_flags(context: NodeContext) -> dict[str, list[str]]:
    return components.by_name((arg["name"], arg["value"]) for arg in context.local_etcd.get("extraArgs", ()))


def service(context: NodeContext) -> Service:
    words = [f"--{name}={value}" for name, values in sorted(_flags(context).items()) for value in values]
    variables = [f"{entry['name']}={entry.get('value', '')}" for entry in context.local_etcd.get("extraEnvs", ())]
    settings: dict[str, str | list[str]] = {
        "RootDirectory": context.root_of("etcd"),
        "BindPaths": layout.ETCD_DIR,
        "BindReadOnlyPaths": _CERTIFICATES,
        "MountAPIVFS": "yes",
        "NoNewPrivileges": "yes",
        "LimitNOFILE": "65536",
        "OOMScoreAdjust": "-999",
        "Environment": list(map(quoted, ["ETCD_INITIAL_CLUSTER_STATE=existing", *variables])),
        "EnvironmentFile": f"-{layout.ETCD_JOIN_ENV}",
        "ExecStart": " \\\n  ".join(["/usr/local/bin/etcd", *(quoted(word).replace("$", "$$") for word in words)]),
    }
    order = {"Wants": "network-online.target", "After": "network-online.target", "RequiresMountsFor": layout.ETCD_DIR}
    unit = unit_file(layout.ETCD_UNIT, "etcd", settings, **order)
    # Not its health, which takes a quorum. An adopted service, if it must be put back, listens there too.
    return Service(layout.ETCD_UNIT, (unit,), f"tcp://{layout.host_port(context.node.ip, layout.ETCD_CLIENT_PORT)}")


def wanted(context: NodeContext) -> Service:
    """The member's service. One that is kept as it was adopted need only run."""
    return service(context) if context.runs_own_member else Service(layout.ETCD_UNIT, ())


def leaves(context: NodeContext) -> list[certificates.Leaf]:
    own = certificates.member_leaves(context.local_etcd, context.node.name, context.node.ip)
    return context.with_source_addresses(own)
