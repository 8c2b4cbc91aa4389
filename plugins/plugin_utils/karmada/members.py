"""Registering a member cluster: Karmada pushes to it with the tokens of two service accounts."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils.shared.k8s import Object
from . import credentials, inside
from .inside import MEMBERS_NAMESPACE, RBAC
from .instance import Instance

# Karmada binds the rights of its cluster proxy to this name, so all instances share it.
_IMPERSONATOR = "karmada-impersonator"


def _account(made: Instance) -> str:
    return f"{made.namespace}.{made.settings.karmada_name}"


def shared() -> list[Object]:
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": MEMBERS_NAMESPACE}},
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": _IMPERSONATOR, "namespace": MEMBERS_NAMESPACE},
        },
    ]


def tokens(made: Instance) -> list[Object]:
    found = []
    for name, account in ((_account(made), _account(made)), (f"{_account(made)}.impersonator", _IMPERSONATOR)):
        found.append(made.object("v1", "Secret", name, MEMBERS_NAMESPACE, type="kubernetes.io/service-account-token"))
        found[-1]["metadata"]["annotations"] = {"kubernetes.io/service-account.name": account}
    return found


def in_member(made: Instance) -> list[Object]:
    name = _account(made)
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}, {"nonResourceURLs": ["*"], "verbs": ["get"]}]
    return [
        made.object("v1", "ServiceAccount", name, MEMBERS_NAMESPACE),
        made.object(f"{RBAC}/v1", "ClusterRole", f"karmada:{name}", None, rules=rules),
        inside.binding(
            made, f"karmada:{name}", {"kind": "ServiceAccount", "name": name, "namespace": MEMBERS_NAMESPACE}
        ),
        *tokens(made),
    ]


def in_karmada(
    made: Instance, name: str, spec: Mapping[str, object], ca: str, held: list[Object | None]
) -> list[Object]:
    """`spec` says where and which cluster it is, and `held` are its token Secrets."""
    own, impersonator = (credentials.decoded(each) for each in held)
    files = {
        name: {"token": own.get("token", ""), "caBundle": ca or own.get("ca.crt", "")},
        f"{name}-impersonator": {"token": impersonator.get("token", "")},
    }
    references = ({"namespace": MEMBERS_NAMESPACE, "name": each} for each in files)
    whole = {**spec, "syncMode": "Push", **dict(zip(("secretRef", "impersonatorSecretRef"), references, strict=True))}
    return [
        *(
            made.object("v1", "Secret", each, MEMBERS_NAMESPACE, data=credentials.encoded(files[each]))
            for each in files
        ),
        made.object("cluster.karmada.io/v1alpha1", "Cluster", name, None, spec=whole),
    ]
