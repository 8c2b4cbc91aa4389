"""What the settings add to the API server: auditing, encryption, Pod Security and OIDC."""

import posixpath
from collections.abc import Iterable

from ...module_utils.shared import layout
from ..base.files import NOTICE, File
from ..base.yaml_text import to_yaml
from ..formats import kubeadm_fields
from ..formats.patches import Document
from ..settings.table import Settings
from . import components, profiles

_FOLDER = f"{layout.KUBERNETES_DIR}/apiserver"
_ADMISSION = f"{_FOLDER}/admission.yaml"
_OIDC_CA = f"{_FOLDER}/oidc-ca.crt"
# Every file that `files` can give.
PATHS = (layout.AUDIT_POLICY, _ADMISSION, _OIDC_CA)
# The setting that gives each flag.
OWNERS = {
    "encryption-provider-config": "encrypt_secrets",
    "admission-control-config-file": "pod_security or slipway_profile",
    "oidc-issuer-url": "oidc_issuer_url",
}
_READS = ["get", "list", "watch"]
_CONTROL_PLANE = ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]

# Who changed what, with no secret's content and no routine chatter.
DEFAULT_AUDIT_POLICY: Document = {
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


def _volume(name: str, folder: str, *, read_only: bool = True) -> Document:
    return {
        "name": name,
        "hostPath": folder,
        "mountPath": folder,
        "readOnly": read_only,
        "pathType": "DirectoryOrCreate",
    }


def auditing(policy_file: str) -> Document:
    return {
        "extraArgs": {
            "audit-policy-file": policy_file,
            "audit-log-path": f"{layout.AUDIT_LOG_DIR}/audit.log",
            "audit-log-maxage": 30,
            "audit-log-maxbackup": 10,
            "audit-log-maxsize": 100,
        },
        "extraVolumes": [
            _volume("audit-policy", posixpath.dirname(policy_file)),
            _volume("audit-log", layout.AUDIT_LOG_DIR, read_only=False),
        ],
    }


def encrypts(settings: Settings) -> bool:
    return settings.encrypt_secrets is not False


def _has_pod_security(settings: Settings) -> bool:
    return bool(settings.pod_security or settings.pod_security_warn)


def _has_admission_file(settings: Settings) -> bool:
    return _has_pod_security(settings) or profiles.is_cis(settings)


def hardening(settings: Settings) -> Document:
    """A patch for kubeadm's `apiServer`. The encryption key lies with the CAs, whose folder kubeadm mounts."""
    flags = {
        "encryption-provider-config": encrypts(settings) and f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}",
        "admission-control-config-file": _has_admission_file(settings) and _ADMISSION,
    }
    if settings.oidc_issuer_url:
        flags |= {
            "oidc-issuer-url": settings.oidc_issuer_url,
            "oidc-client-id": settings.oidc_client_id or "",
            "oidc-username-claim": settings.oidc_username_claim,
            "oidc-username-prefix": settings.oidc_username_prefix or "",
            "oidc-groups-claim": settings.oidc_groups_claim,
            "oidc-groups-prefix": "" if settings.oidc_groups_prefix == "-" else settings.oidc_groups_prefix,
            "oidc-ca-file": bool(settings.oidc_ca) and _OIDC_CA,
        }
    return {
        "extraArgs": {name: value for name, value in flags.items() if value},
        "extraVolumes": [_volume("slipway", _FOLDER)] if _has_admission_file(settings) or settings.oidc_ca else [],
    }


def _admission(settings: Settings) -> Document:
    enforced = settings.pod_security or "privileged"
    warned = settings.pod_security_warn or enforced
    configuration = {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": enforced, "warn": warned, "audit": warned},
        # The control plane, kube-proxy and the network need the host.
        "exemptions": {"namespaces": sorted({"kube-system", *settings.pod_security_exempt})},
    }
    plugins = {
        "PodSecurity": _has_pod_security(settings) and configuration,
        "EventRateLimit": profiles.is_cis(settings) and profiles.EVENT_RATE_LIMIT,
    }
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": name, "configuration": body} for name, body in plugins.items() if body],
    }


def files(settings: Settings) -> list[File]:
    policy = settings.audit_policy if isinstance(settings.audit_policy, dict) else DEFAULT_AUDIT_POLICY
    contents = {
        layout.AUDIT_POLICY: settings.audit_policy and NOTICE + to_yaml(policy),
        _ADMISSION: _has_admission_file(settings) and NOTICE + to_yaml(_admission(settings)),
        _OIDC_CA: settings.oidc_ca,
    }
    return [File(path, str(content), needs=layout.API_SERVER) for path, content in contents.items() if content]


def losses(pod: components.Component, settings: Settings) -> Iterable[str]:
    """What a patch, which can replace a whole list, must not have taken from the API server."""
    wanted = hardening(settings)
    for flag, setting in OWNERS.items():
        if flag in wanted["extraArgs"] and flag not in pod.flags:
            yield f"A patch drops the API server's --{flag}, which slipway_{setting} gives. Keep it, or turn that off."
    if settings.audit_policy and "audit-policy-file" not in pod.flags:
        yield "A patch drops the API server's --audit-policy-file. Keep it, or set slipway_audit_policy to false."


def with_own_plugins(cluster: Document, settings: Settings) -> Document:
    """kubeadm's admission plugin and the profile's stay beside the user's, unless they disable one by name."""
    arguments = kubeadm_fields.at(cluster, "apiServer.extraArgs") or []
    enabled, disabled = (
        [arg for arg in arguments if arg["name"] == f"{verb}-admission-plugins"] for verb in ("enable", "disable")
    )
    if not enabled:
        return cluster
    own = profiles.admission_plugins(settings)
    given = enabled[0]["value"].split(",")
    unnamed = [name for name in own if not any(name in arg["value"] for arg in (*enabled, *disabled))]
    unwanted = [name for name in own if any(name in arg["value"] for arg in disabled)]
    first = {**enabled[0], "value": ",".join(name for name in (*unnamed, *given) if name not in unwanted).rstrip(",")}
    extra = [first if arg is enabled[0] else arg for arg in arguments]
    return cluster | {"apiServer": cluster["apiServer"] | {"extraArgs": extra}}
