"""What an instance's own API server must hold: CRDs, webhooks, the aggregated API, and roles."""

from collections.abc import Sequence

from ...module_utils.shared.k8s import RBAC, Object
from ..base.files import to_base64
from ..formats.karmada_components import AGGREGATED, SYSTEM_NAMESPACE, WEBHOOK
from .instance import Instance

MEMBERS_NAMESPACE = "karmada-cluster"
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


def _client(karmada: Instance, ca: str, path: str) -> Object:
    return {"url": f"https://{karmada.host(WEBHOOK)}:443/{path}", "caBundle": to_base64(ca)}


def _converting(karmada: Instance, crd: Object, ca: str) -> Object:
    conversion = crd["spec"].get("conversion", {})
    if "webhook" not in conversion:
        return crd
    webhook = conversion["webhook"] | {"clientConfig": _client(karmada, ca, "convert")}
    return crd | {"spec": crd["spec"] | {"conversion": conversion | {"webhook": webhook}}}


def _hook(karmada: Instance, ca: str, path: str, rule: Object, **more: object) -> Object:
    return {
        "name": f"{path.partition('-')[2]}.karmada.io",
        "clientConfig": _client(karmada, ca, path),
        "rules": [{"apiVersions": ["*"], **rule}],
        "failurePolicy": "Fail",
        # Checking a binding can take from a quota.
        "sideEffects": "NoneOnDryRun" if path == "validate-resourcebinding" else "None",
        "admissionReviewVersions": ["v1"],
        **more,
    }


def webhooks(karmada: Instance, crds: Sequence[Object], ca: str) -> list[Object]:
    specs = {crd["spec"]["names"]["kind"].lower(): crd["spec"] for crd in crds}

    def hook(verb: str, kind: str) -> Object:
        operations = ["CREATE"] if verb == "mutate" and kind.endswith("binding") else _WRITES
        rule = {"apiGroups": [specs[kind]["group"]], "resources": [specs[kind]["names"]["plural"]]}
        return _hook(karmada, ca, f"{verb}-{kind}", {**rule, "operations": operations})

    protected = {"matchExpressions": [{"key": "resourcetemplate.karmada.io/deletion-protected", "operator": "Exists"}]}
    deletions = {"apiGroups": ["*"], "resources": ["*"], "operations": ["DELETE"]}
    protection = _hook(karmada, ca, "validate-resourcedeletionprotection", deletions, objectSelector=protected)
    mutating = [hook("mutate", kind) for kind in _MUTATED if kind in specs]
    validating = [*(hook("validate", kind) for kind in _VALIDATED if kind in specs), protection]
    version = "admissionregistration.k8s.io/v1"
    return [
        karmada.object(version, "MutatingWebhookConfiguration", "mutating-config", None, webhooks=mutating),
        karmada.object(version, "ValidatingWebhookConfiguration", "validating-config", None, webhooks=validating),
    ]


def aggregation(karmada: Instance, ca: str) -> list[Object]:
    name = karmada.name(AGGREGATED)
    spec = {
        "group": "cluster.karmada.io",
        "version": "v1alpha1",
        "groupPriorityMinimum": 2000,
        "versionPriority": 10,
        "service": {"name": name, "namespace": SYSTEM_NAMESPACE},
        "caBundle": to_base64(ca),
    }
    alias = {"type": "ExternalName", "externalName": karmada.host(AGGREGATED)}
    return [
        karmada.object("v1", "Service", name, SYSTEM_NAMESPACE, spec=alias),
        karmada.object("apiregistration.k8s.io/v1", "APIService", "v1alpha1.cluster.karmada.io", None, spec=spec),
    ]


def binding(karmada: Instance, name: str, subject: Object) -> Object:
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
    return karmada.object(f"{RBAC}/v1", "ClusterRoleBinding", name, None, roleRef=role, subjects=[subject])


def _roles(karmada: Instance, crds: Sequence[Object]) -> list[Object]:
    """Whoever may view or edit a namespace may do so with Karmada's kinds in it."""
    kinds = [
        (crd["spec"]["group"], crd["spec"]["names"]["plural"]) for crd in crds if crd["spec"]["scope"] == "Namespaced"
    ]
    roles = []
    for level, verbs in (
        ("view", ["get", "list", "watch"]),
        ("edit", ["create", "update", "patch", "delete", "deletecollection"]),
    ):
        rules = [
            {"apiGroups": [group], "resources": [plural, f"{plural}/status"], "verbs": verbs}
            for group, plural in kinds
            if plural not in _NOT_FOR_TENANTS
        ]
        roles.append(karmada.object(f"{RBAC}/v1", "ClusterRole", f"karmada-{level}", None, rules=rules))
        roles[-1]["metadata"]["labels"][f"{RBAC}/aggregate-to-{level}"] = "true"
    proxying = [{"apiGroups": ["cluster.karmada.io"], "resources": ["clusters/proxy"], "verbs": ["*"]}]
    return [
        *roles,
        karmada.object(f"{RBAC}/v1", "ClusterRole", "cluster-proxy-admin", None, rules=proxying),
        binding(karmada, "cluster-proxy-admin", {"apiGroup": RBAC, "kind": "User", "name": "system:admin"}),
    ]


def objects(karmada: Instance, crds: Sequence[Object], ca: str) -> tuple[list[Object], list[Object]]:
    """The objects to have, and those that would only break the API while their component is left out."""
    wanted = [
        *(karmada.object("v1", "Namespace", name, None) for name in (SYSTEM_NAMESPACE, MEMBERS_NAMESPACE)),
        *(_converting(karmada, crd, ca) for crd in crds),
        *_roles(karmada, crds),
    ]
    unwanted: list[Object] = []
    for component, served in ((WEBHOOK, webhooks(karmada, crds, ca)), (AGGREGATED, aggregation(karmada, ca))):
        (wanted if karmada.replicas(component) else unwanted).extend(served)
    return wanted, unwanted
