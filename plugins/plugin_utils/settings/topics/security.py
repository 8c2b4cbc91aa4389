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

    cert_sans: tuple[str, ...] = setting(kinds.SANS, [], "Extra names and addresses of the API server.")
    key_algorithm: str = setting(
        values.one_of("RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256"), "RSA-2048", "The kind of new keys."
    )
    ca_lifetime: timedelta = setting(values.DURATION, "10y", "How long new CAs are valid, up to `100y`.")
    cert_lifetime: timedelta = setting(
        values.DURATION, "1y", "How long certificates are valid, up to `100y`. None outlives its CA."
    )
    ca_cert: str | None = setting(
        values.PEM, None, "Your own root or intermediate CA, to serve as the cluster's CA.", otherwise="a new CA"
    )
    ca_key: str | None = setting(
        values.PEM, None, "That CA's unencrypted private key. Keep it in a vault.", secret=True
    )


@dataclass(frozen=True)
class Hardening:
    """Hardening, auditing, encryption, Pod Security and OIDC"""

    profile: str | None = setting(
        values.one_of("none", "baseline", "cis"),
        None,
        "How far the cluster is [hardened](../configure/cis.md): not, as far as costs nothing, or for the CIS Benchmark.",
        otherwise="`baseline`; `none` for a cluster that has it",
    )
    kubelet_serving_certs: bool | None = setting(
        values.BOOLEAN,
        None,
        "Give each kubelet a serving certificate from the cluster's CA, which the API servers verify.",
        otherwise="true for a new cluster with no cloud, with the profile `cis`, or with `metrics-server`; else as the"
        " cluster has it",
    )
    audit_policy: bool | dict[str, Any] = setting(
        audit_policies.POLICY, True, "Slipway's audit policy, no audit log, or your own Policy."
    )
    encrypt_secrets: bool | None = setting(
        values.BOOLEAN, None, "Encrypt Secrets in etcd.", otherwise="true; on a live cluster without `cis`, as it is"
    )
    pod_security: str | None = setting(
        _POD_SECURITY, None, "The Pod Security level of namespaces that have no label for it.", otherwise="`privileged`"
    )
    pod_security_warn: str | None = setting(
        _POD_SECURITY, None, "The level that gives warnings and audit notes.", otherwise="`slipway_pod_security`"
    )
    pod_security_exempt: tuple[str, ...] = setting(
        kinds.NAMESPACES, [], "Namespaces that Pod Security leaves alone, beside `kube-system`."
    )
    oidc_issuer_url: str | None = setting(kinds.ISSUER, None, "The OpenID issuer whose tokens log users in.")
    oidc_client_id: str | None = setting(values.TEXT, None, "The client for which tokens must be issued.")
    oidc_ca: str | None = setting(sources.CERTIFICATES, None, "The issuer's CA.", otherwise="the masters' trusted CAs")
    oidc_username_claim: str = setting(values.TEXT, "email", "The claim that names the user.")
    oidc_username_prefix: str | None = setting(
        values.TEXT,
        None,
        "What users' names start with; `-` for nothing.",
        otherwise="nothing for `email`, else the issuer",
    )
    oidc_groups_claim: str = setting(values.TEXT, "groups", "The claim that lists the user's groups.")
    oidc_groups_prefix: str = setting(
        values.TEXT,
        "oidc:",
        "What groups' names start with; `-` for nothing, which lets the issuer name `system:masters`.",
    )
