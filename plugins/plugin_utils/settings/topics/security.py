"""The settings of certificates and of hardening."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ...formats import audit_policy as audit_policies
from ...formats import kinds, sources, values
from .entry import setting

_POD_SECURITY = values.one_of("privileged", "baseline", "restricted")


@dataclass(frozen=True)
class Certificates:
    """Certificates"""

    cert_sans: tuple[str, ...] = setting(
        kinds.SANS, [], "Extra DNS names and IP addresses (SANs) for the API server's certificate."
    )
    key_algorithm: str = setting(
        values.one_of("RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256"),
        "RSA-2048",
        "The algorithm and size of new private keys.",
    )
    ca_lifetime: timedelta = setting(values.DURATION, "10y", "How long a new CA is valid, up to `100y`.")
    cert_lifetime: timedelta = setting(
        values.DURATION, "1y", "How long a certificate is valid, up to `100y`. No certificate outlives its CA."
    )
    ca_cert: str | None = setting(
        values.PEM,
        None,
        "The certificate of your own root or intermediate CA, to use as the cluster's CA.",
        otherwise="a new CA that Slipway creates",
    )
    ca_key: str | None = setting(
        values.PEM, None, "The unencrypted private key of your own CA. Keep it in a vault.", secret=True
    )


@dataclass(frozen=True)
class Hardening:
    """Hardening, auditing, encryption, Pod Security and OIDC"""

    profile: str | None = setting(
        values.one_of("none", "baseline", "cis"),
        None,
        "The [hardening profile](../configure/cis.md). `none` adds nothing, `baseline` adds what does not affect"
        " workloads, and `cis` follows the CIS Kubernetes Benchmark.",
        otherwise="`baseline`; `none` for an adopted cluster, and for a running cluster that has no hardening profile",
    )
    kubelet_serving_certs: bool | None = setting(
        values.BOOLEAN,
        None,
        "Whether each kubelet gets a [serving certificate](../configure/nodes.md#kubelet-serving-certificates) from"
        " the cluster's CA, which the API servers verify.",
        otherwise="`true` with the `cis` profile, with the `metrics-server` add-on, or for a new cluster that has no"
        " cloud provider and a profile other than `none`; otherwise the cluster stays as it is",
    )
    audit_policy: bool | dict[str, Any] = setting(
        audit_policies.POLICY,
        True,
        "The policy for [audit logging](../configure/security.md#audit-logging). `true` uses Slipway's policy,"
        " `false` turns the audit log off, and a mapping is your own Policy.",
    )
    encrypt_secrets: bool | None = setting(
        values.BOOLEAN,
        None,
        "Whether Secrets are [encrypted at rest](../configure/security.md#encryption-at-rest) in etcd.",
        otherwise="`true` for a new cluster or with the `cis` profile; otherwise the cluster stays as it is",
    )
    pod_security: str | None = setting(
        _POD_SECURITY,
        None,
        "The [Pod Security](../configure/security.md#pod-security) level that is enforced in namespaces that have no"
        " Pod Security label.",
        otherwise="`privileged`",
    )
    pod_security_warn: str | None = setting(
        _POD_SECURITY,
        None,
        "The Pod Security level whose violations cause warnings and audit annotations.",
        otherwise="`slipway_pod_security`",
    )
    pod_security_exempt: tuple[str, ...] = setting(
        kinds.NAMESPACES, [], "The namespaces that are exempt from Pod Security. `kube-system` is always exempt."
    )
    oidc_issuer_url: str | None = setting(
        kinds.ISSUER,
        None,
        "The URL of the [OIDC](../configure/security.md#oidc) issuer whose tokens the API server accepts from users.",
    )
    oidc_client_id: str | None = setting(values.TEXT, None, "The OIDC client ID for which tokens must be issued.")
    oidc_ca: str | None = setting(
        sources.CERTIFICATES,
        None,
        "The CA certificate with which the API server verifies the OIDC issuer.",
        otherwise="the CAs that the masters trust",
    )
    oidc_username_claim: str = setting(values.TEXT, "email", "The OIDC claim that holds the user's name.")
    oidc_username_prefix: str | None = setting(
        values.TEXT,
        None,
        "The prefix that is added to the names of OIDC users. `-` means no prefix.",
        otherwise="no prefix for the `email` claim, otherwise the issuer's URL",
    )
    oidc_groups_claim: str = setting(values.TEXT, "groups", "The OIDC claim that lists the user's groups.")
    oidc_groups_prefix: str = setting(
        values.TEXT,
        "oidc:",
        "The prefix that is added to the names of OIDC groups. `-` means no prefix, which lets the issuer put a user"
        " in `system:masters`.",
    )
