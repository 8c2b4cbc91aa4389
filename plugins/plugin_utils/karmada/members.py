"""Registering a member cluster: Karmada pushes to it with the tokens of two service accounts."""

from collections.abc import Iterator, Mapping

from ...module_utils.shared.k8s import RBAC, Object
from ...module_utils.shared.operations.rotation import STALE_TOKEN
from . import credentials, inside
from .inside import MEMBERS_NAMESPACE
from .instance import Instance

# Karmada binds the rights of its cluster proxy to this name, so all instances share it.
_IMPERSONATOR = "karmada-impersonator"


def _account(karmada: Instance) -> str:
    return f"{karmada.namespace}.{karmada.settings.karmada_name}"


def shared() -> list[Object]:
    account = {"name": _IMPERSONATOR, "namespace": MEMBERS_NAMESPACE}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": MEMBERS_NAMESPACE}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
    ]


def tokens(karmada: Instance) -> list[Object]:
    secrets = []
    kind = "kubernetes.io/service-account-token"
    for name, account in ((_account(karmada), _account(karmada)), (f"{_account(karmada)}.impersonator", _IMPERSONATOR)):
        secrets.append(karmada.object("v1", "Secret", name, MEMBERS_NAMESPACE, type=kind))
        secrets[-1]["metadata"]["annotations"] = {"kubernetes.io/service-account.name": account}
    return secrets


def stale(secrets: list[Object | None]) -> list[Object]:
    """The tokens that a rotation in the member has left for Karmada's own run to replace."""
    return [secret for secret in secrets if secret and STALE_TOKEN in secret["metadata"].get("annotations", {})]


def in_member(karmada: Instance) -> list[Object]:
    name = _account(karmada)
    subject = {"kind": "ServiceAccount", "name": name, "namespace": MEMBERS_NAMESPACE}
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}, {"nonResourceURLs": ["*"], "verbs": ["get"]}]
    return [
        karmada.object("v1", "ServiceAccount", name, MEMBERS_NAMESPACE),
        karmada.object(f"{RBAC}/v1", "ClusterRole", f"karmada:{name}", None, rules=rules),
        inside.binding(karmada, f"karmada:{name}", subject),
        *tokens(karmada),
    ]


def in_karmada(
    karmada: Instance, name: str, spec: Mapping[str, object], ca: str, secrets: list[Object | None]
) -> list[Object]:
    """`spec` says where and which cluster it is, and `secrets` hold its tokens."""
    own, impersonator = map(credentials.decoded, secrets)
    # While the member rotates its CA, it publishes both.
    published = own.get("ca.crt", "")
    ca = f"{ca}\n{published}" if ca and published.count("BEGIN CERTIFICATE") > 1 else ca or published
    files = {
        name: {"token": own.get("token", ""), "caBundle": ca},
        f"{name}-impersonator": {"token": impersonator.get("token", "")},
    }
    references = ({"namespace": MEMBERS_NAMESPACE, "name": key} for key in files)
    spec = {**spec, "syncMode": "Push", **dict(zip(("secretRef", "impersonatorSecretRef"), references, strict=True))}
    return [
        *(
            karmada.object("v1", "Secret", key, MEMBERS_NAMESPACE, data=credentials.encoded(files[key]))
            for key in files
        ),
        karmada.object("cluster.karmada.io/v1alpha1", "Cluster", name, None, spec=spec),
    ]


def tokens_in_karmada(karmada: Instance) -> str:
    """The API path of the Secrets that `in_karmada` makes."""
    return f"/api/v1/namespaces/{MEMBERS_NAMESPACE}/secrets?{karmada.selector}"


def of_unlisted(karmada: Instance, secrets: list[Object]) -> Iterator[str]:
    account = _account(karmada)
    for name in (secret["metadata"]["name"] for secret in secrets if "caBundle" in secret.get("data", {})):
        if name not in karmada.settings.karmada_members:
            yield (
                f"{name} has left slipway_karmada_members, and keeps the account {MEMBERS_NAMESPACE}/{account}, which"
                f" has all rights there. In Karmada run `kubectl delete cluster {name}` and `kubectl delete secret -n"
                f" {MEMBERS_NAMESPACE} {name} {name}-impersonator`. Then in {name} run `kubectl delete"
                f" clusterrolebinding,clusterrole karmada:{account}` and `kubectl delete serviceaccount -n"
                f" {MEMBERS_NAMESPACE} {account}`."
            )
