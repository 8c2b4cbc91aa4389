"""What an instance's own API server must hold: CRDs, webhooks, the aggregated API, and roles."""

from __future__ import annotations

import base64
from collections.abc import Sequence

from ...module_utils.shared.k8s import Object
from ..formats.karmada_components import AGGREGATED, SYSTEM_NAMESPACE, WEBHOOK
from .instance import Instance

MEMBERS_NAMESPACE = "karmada-cluster"
RBAC = "rbac.authorization.k8s.io"
_WRITES = ["CREATE", "UPDATE"]
# The kinds that the webhook serves, by their name in its paths. Their groups and plurals come from the CRDs.
_MUTATED = (
    *("propagationpolicy", "clusterpropagationpolicy", "overridepolicy", "resourcebinding", "clusterresourcebinding"),
    *("work", "federatedhpa", "multiclusterservice"),
)
_VALIDATED = (
    *("propagationpolicy", "clusterpropagationpolicy", "overridepolicy", "clusteroverridepolicy", "clustertaintpolicy"),
    *("resourceinterpreterwebhookconfiguration", "resourceinterpretercustomization", "federatedresourcequota"),
    *("multiclusteringress", "multiclusterservice", "federatedhpa", "cronfederatedhpa", "resourcebinding"),
)
# Quotas are for those who hand namespaces out.
_NOT_FOR_TENANTS = ("federatedresourcequotas",)


def _client(made: Instance, ca: str, path: str) -> Object:
    return {"url": f"https://{made.host(WEBHOOK)}:443/{path}", "caBundle": base64.b64encode(ca.encode()).decode()}


def _converting(made: Instance, crd: Object, ca: str) -> Object:
    conversion = crd["spec"].get("conversion", {})
    if "webhook" not in conversion:
        return crd
    webhook = conversion["webhook"] | {"clientConfig": _client(made, ca, "convert")}
    return crd | {"spec": crd["spec"] | {"conversion": conversion | {"webhook": webhook}}}


def _hook(made: Instance, ca: str, path: str, rule: Object, **more: object) -> Object:
    return {
        "name": f"{path.partition('-')[2]}.karmada.io",
        "clientConfig": _client(made, ca, path),
        "rules": [{"apiVersions": ["*"], **rule}],
        "failurePolicy": "Fail",
        # Checking a binding can take from a quota.
        "sideEffects": "NoneOnDryRun" if path == "validate-resourcebinding" else "None",
        "admissionReviewVersions": ["v1"],
        **more,
    }


def webhooks(made: Instance, crds: Sequence[Object], ca: str) -> list[Object]:
    specs = {crd["spec"]["names"]["kind"].lower(): crd["spec"] for crd in crds}

    def hooks(verb: str, kinds: Sequence[str]) -> list[Object]:
        return [
            _hook(
                made,
                ca,
                f"{verb}-{kind}",
                {
                    "apiGroups": [specs[kind]["group"]],
                    "resources": [specs[kind]["names"]["plural"]],
                    "operations": ["CREATE"] if verb == "mutate" and kind.endswith("binding") else _WRITES,
                },
            )
            for kind in kinds
            if kind in specs
        ]

    protected = {"key": "resourcetemplate.karmada.io/deletion-protected", "operator": "Exists"}
    protection = _hook(
        made,
        ca,
        "validate-resourcedeletionprotection",
        {"apiGroups": ["*"], "resources": ["*"], "operations": ["DELETE"]},
        objectSelector={"matchExpressions": [protected]},
    )
    version, validating = "admissionregistration.k8s.io/v1", [*hooks("validate", _VALIDATED), protection]
    return [
        made.object(
            version, "MutatingWebhookConfiguration", "mutating-config", None, webhooks=hooks("mutate", _MUTATED)
        ),
        made.object(version, "ValidatingWebhookConfiguration", "validating-config", None, webhooks=validating),
    ]


def aggregation(made: Instance, ca: str) -> list[Object]:
    name = made.name(AGGREGATED)
    spec = {
        "group": "cluster.karmada.io",
        "version": "v1alpha1",
        "groupPriorityMinimum": 2000,
        "versionPriority": 10,
        "service": {"name": name, "namespace": SYSTEM_NAMESPACE},
        "caBundle": base64.b64encode(ca.encode()).decode(),
    }
    return [
        made.object(
            "v1",
            "Service",
            name,
            SYSTEM_NAMESPACE,
            spec={"type": "ExternalName", "externalName": made.host(AGGREGATED)},
        ),
        made.object("apiregistration.k8s.io/v1", "APIService", "v1alpha1.cluster.karmada.io", None, spec=spec),
    ]


def binding(made: Instance, name: str, subject: Object) -> Object:
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
    return made.object(f"{RBAC}/v1", "ClusterRoleBinding", name, None, roleRef=role, subjects=[subject])


def _roles(made: Instance, crds: Sequence[Object]) -> list[Object]:
    """Whoever may view or edit a namespace may do so with Karmada's kinds in it."""
    kinds = [
        (crd["spec"]["group"], crd["spec"]["names"]["plural"]) for crd in crds if crd["spec"]["scope"] == "Namespaced"
    ]
    found = []
    for level, verbs in (
        ("view", ["get", "list", "watch"]),
        ("edit", ["create", "update", "patch", "delete", "deletecollection"]),
    ):
        rules = [
            {"apiGroups": [group], "resources": [plural, f"{plural}/status"], "verbs": verbs}
            for group, plural in kinds
            if plural not in _NOT_FOR_TENANTS
        ]
        found.append(made.object(f"{RBAC}/v1", "ClusterRole", f"karmada-{level}", None, rules=rules))
        found[-1]["metadata"]["labels"][f"{RBAC}/aggregate-to-{level}"] = "true"
    proxying = [{"apiGroups": ["cluster.karmada.io"], "resources": ["clusters/proxy"], "verbs": ["*"]}]
    return [
        *found,
        made.object(f"{RBAC}/v1", "ClusterRole", "cluster-proxy-admin", None, rules=proxying),
        binding(made, "cluster-proxy-admin", {"apiGroup": RBAC, "kind": "User", "name": "system:admin"}),
    ]


def objects(made: Instance, crds: Sequence[Object], ca: str) -> tuple[list[Object], list[Object]]:
    """Those to have, and those that would only break the API while their component is left out."""
    wanted = [
        *(made.object("v1", "Namespace", name, None) for name in (SYSTEM_NAMESPACE, MEMBERS_NAMESPACE)),
        *(_converting(made, crd, ca) for crd in crds),
        *_roles(made, crds),
    ]
    unwanted: list[Object] = []
    for component, served in ((WEBHOOK, webhooks(made, crds, ca)), (AGGREGATED, aggregation(made, ca))):
        (wanted if made.replicas(component) else unwanted).extend(served)
    return wanted, unwanted
