"""Karmada's components as a table, in the order in which they start, and what users may say about each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.shared.version import Version
from ..base.problems import Invalid, did_you_mean, prefixed
from . import kinds, values
from .values import Kind

FILES = "/etc/karmada"
SYSTEM_NAMESPACE = "karmada-system"
ETCD = "etcd"
API = "apiserver"
AGGREGATED = "aggregated-apiserver"
WEBHOOK = "webhook"
API_PORT = 5443


@dataclass(frozen=True)
class Component:
    program: str
    # The task that starts it.
    step: str
    # Scheme, port and path of its probe.
    health: tuple[str, int, str]
    flags: Mapping[str, Any]
    # For each flag that names a file, the file. Its Secret holds these and no others.
    files: Mapping[str, str]
    # For each port of its Service, the container's.
    ports: Mapping[int, int] = field(default_factory=dict)
    replicas: int = 1
    uses_etcd: bool = False

    @property
    def has_gates(self) -> bool:
        return self.program.startswith("karmada-") and self.program != "karmada-descheduler"


def _kubeconfig(name: str, *flags: str) -> dict[str, str]:
    return dict.fromkeys(("kubeconfig", *flags), f"{name}.conf")


def _controller(name: str, port: int, files: Mapping[str, str] | None = None, replicas: int = 1) -> Component:
    flags = {"leader-elect-resource-namespace": SYSTEM_NAMESPACE, "health-probe-bind-address": f":{port}"}
    files = _kubeconfig(name) | dict(files or {})
    return Component(f"karmada-{name}", "controllers", ("HTTP", port, "/healthz"), flags, files, replicas=replicas)


_DELEGATING = ("authentication-kubeconfig", "authorization-kubeconfig")
_ESTIMATOR = {
    "scheduler-estimator-ca-file": "ca.crt",
    "scheduler-estimator-cert-file": "estimator-client.crt",
    "scheduler-estimator-key-file": "estimator-client.key",
}
ETCD_FILES = {"etcd-cafile": "etcd-ca.crt", "etcd-certfile": "etcd-client.crt", "etcd-keyfile": "etcd-client.key"}
TABLE = {
    ETCD: Component(
        "etcd",
        ETCD,
        ("HTTP", 2381, "/readyz"),
        {
            "name": "$(POD_NAME)",
            "data-dir": "/var/lib/etcd/data",
            "listen-client-urls": "https://0.0.0.0:2379",
            "listen-peer-urls": "https://0.0.0.0:2380",
            "listen-metrics-urls": "http://0.0.0.0:2381",
            "client-cert-auth": True,
            "peer-client-cert-auth": True,
            "peer-cert-allowed-cn": "karmada-etcd",
            "snapshot-count": 10000,
        },
        {
            f"{side}{flag}": file
            for side in ("", "peer-")
            for flag, file in (("trusted-ca-file", "etcd-ca.crt"), ("cert-file", "etcd.crt"), ("key-file", "etcd.key"))
        },
        {2379: 2379, 2380: 2380},
    ),
    API: Component(
        "kube-apiserver",
        API,
        ("HTTPS", API_PORT, "/readyz"),
        {
            "secure-port": API_PORT,
            "allow-privileged": True,
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
            # Pods and volumes are only templates here.
            "disable-admission-plugins": "ServiceAccount,StorageObjectInUseProtection",
            "enable-bootstrap-token-auth": True,
            # No pod runs here to use them, and the pod's address may be of another family than the Services.
            "endpoint-reconciler-type": "none",
            "requestheader-allowed-names": "front-proxy-client",
            "requestheader-extra-headers-prefix": "X-Remote-Extra-",
            "requestheader-group-headers": "X-Remote-Group",
            "requestheader-username-headers": "X-Remote-User",
            "tls-min-version": "VersionTLS13",
            "max-requests-inflight": 1500,
            "max-mutating-requests-inflight": 500,
            "shutdown-watch-termination-grace-period": "3s",
        },
        {
            "client-ca-file": "ca.crt",
            "tls-cert-file": "apiserver.crt",
            "tls-private-key-file": "apiserver.key",
            "service-account-key-file": "sa.pub",
            "service-account-signing-key-file": "sa.key",
            "requestheader-client-ca-file": "front-proxy-ca.crt",
            "proxy-client-cert-file": "front-proxy-client.crt",
            "proxy-client-key-file": "front-proxy-client.key",
        },
        {API_PORT: API_PORT},
        uses_etcd=True,
    ),
    AGGREGATED: Component(
        "karmada-aggregated-apiserver",
        AGGREGATED,
        ("HTTPS", 8443, "/readyz"),
        {"secure-port": 8443, "tls-min-version": "VersionTLS13", "audit-log-path": "-"},
        {
            **_kubeconfig(AGGREGATED, *_DELEGATING),
            "tls-cert-file": "aggregated-apiserver.crt",
            "tls-private-key-file": "aggregated-apiserver.key",
        },
        {443: 8443},
        uses_etcd=True,
    ),
    "kube-controller-manager": Component(
        "kube-controller-manager",
        "controllers",
        ("HTTPS", 10257, "/healthz"),
        {
            # None of those that would run a workload here.
            "controllers": (
                "namespace,garbagecollector,serviceaccount-token,ttl-after-finished,bootstrapsigner,csrcleaner,"
                "csrsigning,clusterrole-aggregation"
            ),
            "cluster-name": "karmada",
            "use-service-account-credentials": True,
        },
        {
            **_kubeconfig("kube-controller-manager", *_DELEGATING),
            **dict.fromkeys(("client-ca-file", "root-ca-file", "cluster-signing-cert-file"), "ca.crt"),
            "cluster-signing-key-file": "ca.key",
            "service-account-private-key-file": "sa.key",
        },
    ),
    "controller-manager": _controller("controller-manager", 10357),
    "scheduler": _controller("scheduler", 10351, _ESTIMATOR),
    WEBHOOK: Component(
        "karmada-webhook",
        "controllers",
        ("HTTPS", 8443, "/readyz"),
        {"secure-port": 8443, "cert-dir": FILES},
        # The last two are named below cert-dir.
        {**_kubeconfig(WEBHOOK), "tls-cert-file-name": "webhook.crt", "tls-private-key-file-name": "webhook.key"},
        {443: 8443},
    ),
    "descheduler": _controller("descheduler", 10358, _ESTIMATOR, replicas=0),
}


@dataclass(frozen=True)
class Choice:
    image: str | None = None
    replicas: int | None = None
    resources: Mapping[str, Any] = field(default_factory=dict)
    args: Mapping[str, str] = field(default_factory=dict)


def _resources(value: Any) -> dict[str, dict[str, str]]:
    given = values.record(values.mapping(value), (), ("requests", "limits"))
    parsed = {side: {name: str(amount).strip() for name, amount in values.pairs(given[side]).items()} for side in given}
    for amount in (amount for side in parsed.values() for amount in side.values()):
        if not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[mkMGTPE])?", amount):
            raise Invalid(f"has the amount {amount}. Write one such as 500m or 2Gi.")
    return parsed


def _choices(value: Any) -> dict[str, Choice]:
    parsers = {
        "image": kinds.image,
        "replicas": values.whole_number(0, 99).parse,
        "resources": _resources,
        "args": kinds.flags,
    }
    aliases = {component.program: name for name, component in TABLE.items()} | {"karmada-apiserver": API}
    choices = {}
    for key, given in values.mapping(value).items():
        word = key.strip().lower().replace("_", "-")
        name = aliases.get(word, word)
        if name not in TABLE:
            raise Invalid(f"names {key}.{did_you_mean(word, TABLE)} The components are {', '.join(TABLE)}.")
        with prefixed(f"holds {key}, with a value that"):
            options = values.record(values.mapping(given or {}), (), tuple(parsers))
            choices[name] = Choice(**{option: parsers[option](raw) for option, raw in options.items()})
        if name in (ETCD, API) and choices[name].replicas == 0:
            raise Invalid(f"gives {key} no replica, and nothing works without it. Give it one or more.")
    return choices


def _version(value: Any) -> Version:
    version = kinds.release(value)
    if version.major != 1 or version.minor < 18:
        raise Invalid("is not supported. Choose Karmada 1.18 or later.")
    return version


@dataclass(frozen=True)
class Member:
    kubeconfig: str
    context: str = ""
    endpoint: str = ""


def _member_url(value: Any) -> str:
    """An address with a scheme is a URL, whose port is 443."""
    parsed = kinds.typed_endpoint(value)
    url = values.text(value).rstrip("/")
    return url if "://" in url else f"https://{parsed}"


def _members(value: Any) -> dict[str, Member]:
    members = {}
    for name, given in values.pairs(value).items():
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?", name):
            raise Invalid(f"has the name {name!r}. Use at most 48 lower-case letters, digits and hyphens.")
        entry = values.record(
            given if isinstance(given, dict) else {"kubeconfig": given}, ("kubeconfig",), ("context", "endpoint")
        )
        endpoint = _member_url(entry["endpoint"]) if "endpoint" in entry else ""
        members[name] = Member(values.text(entry["kubeconfig"]), values.text(entry.get("context", "")), endpoint)
    return members


def _address(value: Any) -> str:
    """The address as host[:port], with no port unless one was given."""
    parsed = kinds.typed_endpoint(value)
    return str(parsed) if values.text(value).rstrip("/").endswith(f":{parsed.port}") else parsed.host


ADDRESS = Kind("host[:port]", _address)
CHOICES = Kind("mapping", _choices, "raw")
_instance_name = values.matching(
    r"[a-z]([-a-z0-9]{0,28}[a-z0-9])?",
    "must be at most 30 lower-case letters, digits and hyphens, and start with a letter.",
)
NAME = Kind("name", _instance_name, may_be_blank=False)
NAMESPACE = Kind("name", kinds.namespace, may_be_blank=False)
VERSION = Kind("version", _version)
GATES = Kind("mapping", lambda value: {name: values.boolean(on) for name, on in values.pairs(value).items()}, "raw")
ETCD_URLS = values.list_of("list", kinds.etcd_url)
MEMBERS = Kind("mapping", _members, "raw")
SIZE = Kind("size", values.matching(r"[1-9][0-9]*[MGT]i?", "is not a size such as 8Gi."))
