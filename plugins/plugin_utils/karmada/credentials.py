"""An instance's CAs, certificates and kubeconfigs. One Secret keeps them all, and no pod mounts it."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import yaml

from ...module_utils.shared import layout
from ...module_utils.shared.state import Credential
from ..formats import karmada_components
from ..formats.x509 import Profile
from ..pki import authorities, certificates
from ..pki.authorities import CLUSTER, ETCD, FRONT_PROXY
from ..pki.certificates import Leaf
from . import instance
from .instance import Instance

STORE, ADMIN = "pki", "admin.conf"


def flat(name: str) -> str:
    """A Secret's keys have no slashes."""
    return name.removeprefix("pki/").replace("/", "-")


def encoded(files: Mapping[str, str]) -> dict[str, str]:
    return {name: base64.b64encode(text.encode()).decode() for name, text in files.items()}


def decoded(secret: Mapping[str, Any] | None) -> dict[str, str]:
    return {name: base64.b64decode(text).decode() for name, text in ((secret or {}).get("data") or {}).items()}


def _leaves(made: Instance) -> list[Leaf]:
    def serving(component: str, *more: str) -> Leaf:
        short = f"{made.name(component)}.{made.namespace}.svc"
        names = frozenset([short, made.host(component), *more])
        return Leaf(component, CLUSTER, Profile(f"karmada-{component}", usages=frozenset(["server"]), sans=names))

    def client(name: str, *groups: str) -> Profile:
        return Profile(name, frozenset(groups), frozenset(["client"]))

    outside = filter(None, [instance.outside_host(made.settings), "localhost", "127.0.0.1"])
    members = frozenset([f"*.{made.host(karmada_components.ETCD)}", "localhost", "127.0.0.1"])
    users = {
        name: f"system:karmada:{name}" for name, each in karmada_components.TABLE.items() if "kubeconfig" in each.files
    }
    return [
        serving(karmada_components.API, *outside),
        # The API server knows it by the name of its Service inside Karmada.
        serving(
            karmada_components.AGGREGATED,
            f"{made.name(karmada_components.AGGREGATED)}.{karmada_components.SYSTEM_NAMESPACE}.svc",
        ),
        serving(karmada_components.WEBHOOK),
        Leaf("estimator-client", CLUSTER, client("karmada-estimator-client")),
        Leaf("front-proxy-client", FRONT_PROXY, client("front-proxy-client")),
        Leaf("etcd", ETCD, Profile("karmada-etcd", usages=frozenset(["server", "client"]), sans=members)),
        Leaf("etcd-client", ETCD, client("karmada-etcd-client")),
        *(
            Leaf(f"{name}.conf", CLUSTER, client(user, "system:masters"), server=made.server)
            for name, user in {"admin": "system:admin", **users}.items()
        ),
    ]


def _public(kubeconfig: str) -> Credential:
    config = yaml.safe_load(kubeconfig)
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    ca, certificate = (
        base64.b64decode(text).decode()
        for text in (cluster["certificate-authority-data"], user["client-certificate-data"])
    )
    return {"server": cluster["server"], "ca": ca, "certificate": certificate, "has_key": True}


def complete(made: Instance, held: Mapping[str, str], now: datetime) -> dict[str, str]:
    """All files: those held, and new ones where they are missing or due."""
    settings = replace(made.settings, ca_cert=None, ca_key=None, cluster_name=made.settings.karmada_name)
    kept = {name: held[flat(name)] for name in layout.AUTHORITY_FILES if flat(name) in held}
    shared, leaves, view = authorities.complete(kept, settings, now), _leaves(made), {}
    for leaf in (leaf for leaf in leaves if set(leaf.files) <= set(held)):
        view[leaf.name] = (
            _public(held[leaf.name]) if leaf.server else Credential(certificate=held[leaf.files[1]], has_key=True)
        )
    due = certificates.due(
        leaves, view, {name: shared[f"{name}.crt"] for name in authorities.COMMON_NAMES}, settings, now
    )
    return {
        **held,
        **{flat(name): text for name, text in shared.items()},
        **certificates.issue(due, shared, settings, now),
    }


def with_users_etcd(made: Instance, files: Mapping[str, str]) -> dict[str, str]:
    """The files as the components get them."""
    settings = made.settings
    if made.storage != "external":
        return dict(files)
    given = (settings.karmada_etcd_ca, settings.karmada_etcd_cert, settings.karmada_etcd_key)
    return {
        name: text
        for name, text in (dict(files) | dict(zip(karmada_components.ETCD_FILES.values(), given, strict=True))).items()
        if text
    }
