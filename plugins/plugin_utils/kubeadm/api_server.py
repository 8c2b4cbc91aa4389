"""What the settings add to the API server: auditing, encryption, Pod Security and OIDC."""

import base64
import posixpath
import secrets
from collections.abc import Iterable

from ...module_utils.shared import layout
from ..base.files import NOTICE, File, to_json, to_yaml
from ..formats import kubeadm_fields
from ..formats.patches import Document
from ..settings.table import Settings
from . import audit

_FOLDER = f"{layout.KUBERNETES_DIR}/apiserver"
_ADMISSION = f"{_FOLDER}/admission.yaml"
_OIDC_CA = f"{_FOLDER}/oidc-ca.crt"
# Every file that `files` can give.
PATHS = (layout.AUDIT_POLICY, _ADMISSION, _OIDC_CA)
_OWNERS = {
    "encryption-provider-config": "encrypt_secrets",
    "admission-control-config-file": "pod_security",
    "oidc-issuer-url": "oidc_issuer_url",
}
_RESERVED_FLAGS = {
    "apiServer": {
        "service-cluster-ip-range": "Set slipway_service_cidr instead.",
        "advertise-address": "Set slipway_node_ip instead.",
        "secure-port": f"The balancers rely on {layout.API_PORT}: leave it out.",
    },
    "etcd.local": dict.fromkeys(
        ("data-dir", "wal-dir"), f"A restore relies on {layout.ETCD_DIR}: mount the disk there."
    ),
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


def hardening(settings: Settings) -> Document:
    """A patch for kubeadm's `apiServer`. The encryption key lies with the CAs, whose folder kubeadm mounts."""
    flags = {
        "encryption-provider-config": encrypts(settings) and f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}",
        "admission-control-config-file": _has_pod_security(settings) and _ADMISSION,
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
        "extraVolumes": [_volume("slipway", _FOLDER)] if _has_pod_security(settings) or settings.oidc_ca else [],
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
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "configuration": configuration}],
    }


def files(settings: Settings) -> list[File]:
    policy = settings.audit_policy
    contents = {
        layout.AUDIT_POLICY: policy and NOTICE + to_yaml(policy if isinstance(policy, dict) else audit.DEFAULT_POLICY),
        _ADMISSION: _has_pod_security(settings) and NOTICE + to_yaml(_admission(settings)),
        _OIDC_CA: settings.oidc_ca,
    }
    return [File(path, str(content), needs="kube-apiserver") for path, content in contents.items() if content]


def complaints(cluster: Document, settings: Settings) -> Iterable[str]:
    """What a patch, which can replace a whole list, must not have done to the final ClusterConfiguration."""

    def flags(path: str) -> dict[str, str]:
        return {arg["name"]: arg["value"] for arg in kubeadm_fields.at(cluster, f"{path}.extraArgs") or ()}

    actual, wanted = flags("apiServer"), hardening(settings)["extraArgs"]
    volumes = [volume["name"] for volume in kubeadm_fields.at(cluster, "apiServer.extraVolumes") or ()]
    for flag, setting in _OWNERS.items():
        if flag in wanted and actual.get(flag) != wanted[flag]:
            yield (
                f"A patch changes or drops the API server's --{flag}, which slipway_{setting} gives. Keep it, or turn"
                " that off."
            )
    if settings.audit_policy and "audit-policy-file" not in actual:
        yield "A patch drops the API server's --audit-policy-file. Keep it, or set slipway_audit_policy to false."
    needed = ["audit-policy"] * (actual.get("audit-policy-file") == layout.AUDIT_POLICY)
    for name in (*needed, *(volume["name"] for volume in hardening(settings)["extraVolumes"])):
        if name not in volumes:
            yield f"A patch drops the API server's volume {name}. Add to /apiServer/extraVolumes/- instead."
    for section, reserved in _RESERVED_FLAGS.items():
        for flag in (flag for flag in reserved if flag in flags(section)):
            yield f"A patch or a setting gives {section} the flag --{flag}. {reserved[flag]}"


def new_encryption() -> str:
    """secretbox, because AES-CBC is not authenticated, and an AES-GCM key must change every 200,000 writes."""
    key = {"name": "key1", "secret": base64.b64encode(secrets.token_bytes(32)).decode()}
    return to_json(
        {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": [key]}}, {"identity": {}}]}],
        }
    )
