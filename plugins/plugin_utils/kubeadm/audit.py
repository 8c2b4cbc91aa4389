"""The default audit policy: who changed what, with no secret's content and no routine chatter."""

from ...module_utils.shared.k8s import Object

_READS = ["get", "list", "watch"]
_CONTROL_PLANE = ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]

DEFAULT_POLICY: Object = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version", "/openapi*", "/metrics"]},
        {"level": "None", "users": _CONTROL_PLANE, "verbs": _READS},
        {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets", "serviceaccounts/token"]}]},
        {
            "level": "None",
            "resources": [
                {"group": "", "resources": ["events", "nodes/status", "pods/status"]},
                {"group": "events.k8s.io"},
                {"group": "coordination.k8s.io", "resources": ["leases"]},
            ],
        },
        {"level": "None", "userGroups": ["system:nodes", "system:serviceaccounts:kube-system"], "verbs": _READS},
        # Only here are bodies kept: other objects can carry passwords in their fields.
        {
            "level": "Request",
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
            "resources": [{"group": "rbac.authorization.k8s.io"}, {"group": "admissionregistration.k8s.io"}],
        },
        {"level": "Metadata"},
    ],
}
