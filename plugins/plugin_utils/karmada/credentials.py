"""An instance's CAs, certificates and kubeconfigs. One Secret keeps them all, and no pod mounts it."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from ...module_utils.shared import layout
from ...module_utils.shared.state import Credential
from ..base.files import to_base64
from ..base.yaml_text import from_yaml
from ..formats import karmada_components, x509
from ..formats.karmada_components import AGGREGATED, API, ETCD_FILES, SYSTEM_NAMESPACE, TABLE, WEBHOOK
from ..pki import authorities, certificates
from ..pki.authorities import CLUSTER, ETCD, FRONT_PROXY
from ..pki.certificates import Leaf, client
from . import instance

STORE = "pki"
ADMIN = "admin.conf"


def flat(name: str) -> str:
    """A Secret's keys have no slashes."""
    return name.removeprefix("pki/").replace("/", "-")


def encoded(files: Mapping[str, str]) -> dict[str, str]:
    return {name: to_base64(text) for name, text in files.items()}


def decoded(secret: Mapping[str, Any] | None) -> dict[str, str]:
    return {name: base64.b64decode(text).decode() for name, text in ((secret or {}).get("data") or {}).items()}


def _leaves(karmada: instance.Instance) -> list[Leaf]:
    def serving(component: str, *more: str) -> Leaf:
        short = f"{karmada.name(component)}.{karmada.namespace}.svc"
        names = frozenset([short, karmada.host(component), *more])
        return Leaf(component, CLUSTER, x509.Profile(f"karmada-{component}", usages=frozenset(["server"]), sans=names))

    outside = filter(None, [instance.outside_host(karmada.settings), "localhost", "127.0.0.1"])
    members = frozenset([f"*.{karmada.host(karmada_components.ETCD)}", "localhost", "127.0.0.1"])
    users = {name: f"system:karmada:{name}" for name, spec in TABLE.items() if "kubeconfig" in spec.files}
    return [
        serving(API, *outside),
        # The API server knows it by the name of its Service inside Karmada.
        serving(AGGREGATED, f"{karmada.name(AGGREGATED)}.{SYSTEM_NAMESPACE}.svc"),
        serving(WEBHOOK),
        Leaf("estimator-client", CLUSTER, client("karmada-estimator-client")),
        Leaf("front-proxy-client", FRONT_PROXY, client("front-proxy-client")),
        Leaf("etcd", ETCD, x509.Profile("karmada-etcd", usages=frozenset(["server", "client"]), sans=members)),
        Leaf("etcd-client", ETCD, client("karmada-etcd-client")),
        *(
            Leaf(f"{name}.conf", CLUSTER, client(user, "system:masters"), server=karmada.server)
            for name, user in {"admin": "system:admin", **users}.items()
        ),
    ]


def _public(kubeconfig: str) -> Credential:
    [config] = from_yaml(kubeconfig)
    cluster = config["clusters"][0]["cluster"]
    user = config["users"][0]["user"]
    ca, certificate = (
        base64.b64decode(text).decode()
        for text in (cluster["certificate-authority-data"], user["client-certificate-data"])
    )
    return {"server": cluster["server"], "ca": ca, "certificate": certificate, "has_key": True}


def complete(karmada: instance.Instance, stored: Mapping[str, str], now: datetime) -> dict[str, str]:
    """All files: those stored, and new ones where they are missing or due."""
    settings = replace(karmada.settings, ca_cert=None, ca_key=None, cluster_name=karmada.settings.karmada_name)
    kept = {name: stored[flat(name)] for name in layout.AUTHORITY_FILES if flat(name) in stored}
    shared = authorities.complete(kept, settings, now)
    leaves = _leaves(karmada)
    view = {}
    for leaf in (leaf for leaf in leaves if set(leaf.files) <= set(stored)):
        view[leaf.name] = (
            _public(stored[leaf.name]) if leaf.server else Credential(certificate=stored[leaf.files[1]], has_key=True)
        )
    issuers = {name: shared[f"{name}.crt"] for name in authorities.COMMON_NAMES}
    issued = certificates.issue(certificates.due(leaves, view, issuers, settings, now), shared, settings, now)
    return {**stored, **{flat(name): text for name, text in shared.items()}, **issued}


def with_users_etcd(karmada: instance.Instance, files: Mapping[str, str]) -> dict[str, str]:
    """The files as the components get them."""
    if karmada.storage != "external":
        return dict(files)
    given = (karmada.settings.karmada_etcd_ca, karmada.settings.karmada_etcd_cert, karmada.settings.karmada_etcd_key)
    merged = dict(files) | dict(zip(ETCD_FILES.values(), given, strict=True))
    return {name: text for name, text in merged.items() if text}
