"""A kubespray inventory's safeguards, held against the components as they will run.

Slipway acts on none of these variables. A new cluster is refused until its own settings give the same.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ....module_utils.shared import layout
from ...base.problems import Finding, Invalid
from ...formats import kubeadm_fields, values
from ...kubeadm import components, profiles
from ...node.context import NodeContext

_LEVELS = ("privileged", "baseline", "restricted")
_ADMISSION_DEFAULTS = frozenset(
    """
    NamespaceLifecycle LimitRanger ServiceAccount TaintNodesByCondition PodSecurity Priority DefaultTolerationSeconds
    DefaultStorageClass StorageObjectInUseProtection PersistentVolumeClaimResize RuntimeClass CertificateApproval
    CertificateSigning CertificateSubjectRestriction DefaultIngressClass MutatingAdmissionWebhook
    ValidatingAdmissionPolicy ValidatingAdmissionWebhook ResourceQuota
    """.split()  # noqa: SIM905
)
_OF_SECURITY = re.compile(r"auth|tls|audit|admission|encryption|oidc|profiling|bind-address|service-account")
_TLS_SERVERS = (layout.API_SERVER, layout.CONTROLLER_MANAGER, layout.SCHEDULER)


@dataclass(frozen=True)
class _Running:
    context: NodeContext
    variables: Mapping[str, Any]

    def flag(self, name: str, of: str = layout.API_SERVER) -> list[str]:
        """The words of a flag's values."""
        given = components.static_pod(of, self.context.documents.cluster, self.context.pod_patches).flags.get(name, [])
        return [word for value in given for word in values.items(value)]

    def kubelet(self, field: str) -> Any:
        return kubeadm_fields.at(self.context.documents.kubelet, field)

    def of_tls_servers(self, flag: str, field: str) -> list[list[str]]:
        pods = _TLS_SERVERS if self.context.node.master else ()
        return [values.items(self.kubelet(field) or []), *(self.flag(flag, pod) for pod in pods)]


_Holds = Callable[[Any, _Running], object]


@dataclass(frozen=True)
class _Safeguard:
    holds: _Holds
    way_out: str
    is_of_masters: bool = True


def _if_on(holds: Callable[[_Running], object]) -> _Holds:
    return lambda value, running: not values.boolean(value) or holds(running)


def _has_flag(name: str) -> _Safeguard:
    return _Safeguard(_if_on(lambda running: running.flag(name)), f"Give the API server --{name}")


def _at_least(flag: str) -> _Safeguard:
    """A safeguard for a limit of the audit log, where 0 is no limit."""

    def holds(value: Any, running: _Running) -> bool:
        held = int((running.flag(flag) or ["0"])[-1])
        return not held or 0 < int(value) <= held

    return _Safeguard(holds, f"Give {flag} in slipway_api_server_args")


def _of_kubelet(field: str) -> _Safeguard:
    holds = _if_on(lambda running: running.kubelet(field))
    return _Safeguard(holds, f"Set {field} in slipway_kubelet_config", is_of_masters=False)


def _authorizes(modes: Any, running: _Running) -> bool:
    wanted = set(values.items(modes)) - {"Node", "RBAC", "AlwaysAllow"}
    return wanted <= set(running.flag("authorization-mode")) or bool(running.flag("authorization-config"))


def _admits(plugins: Any, running: _Running) -> bool:
    enabled = {"NodeRestriction", *_ADMISSION_DEFAULTS, *running.flag("enable-admission-plugins")}
    return set(values.items(plugins)) <= enabled


def _has_tls_version(version: Any, running: _Running) -> bool:
    """The names sort as the versions do."""
    held = running.of_tls_servers("tls-min-version", "tlsMinVersion")
    return all((own or ["VersionTLS12"])[-1] >= str(version).strip() for own in held)


def _has_ciphers(allowed: Any, held: Iterable[list[str]]) -> bool:
    """Go has two names for the ciphers with ChaCha20."""

    def names(ciphers: Any) -> set[str]:
        return {re.sub(r"(POLY1305)_SHA256$", r"\1", cipher) for cipher in values.items(ciphers)}

    return all(own and names(own) <= names(allowed) for own in held)


def _has_etcd_ciphers(allowed: Any, running: _Running) -> bool:
    flags = running.context.local_etcd.get("extraArgs", ())
    return _has_ciphers(allowed, [[arg["value"] for arg in flags if arg["name"] == "cipher-suites"]])


def _has_pod_security(level: Any, running: _Running) -> bool:
    is_used = values.boolean(running.variables.get("kube_pod_security_use_default", True))
    held = running.context.settings.pod_security or "privileged"
    return not is_used or _LEVELS.index(held) >= _LEVELS.index(str(level).strip())


def _has_own_encryption(running: _Running) -> bool:
    return running.context.settings.encrypt_secrets is False and bool(running.flag("encryption-provider-config"))


def _has_flags(flags: Any, running: _Running) -> bool:
    wanted = {name: value for name, value in values.mapping(flags).items() if _OF_SECURITY.search(name)}
    return all(running.flag(name) == values.items(values.flag_value(value)) for name, value in wanted.items())


def _has_serving_certificate(running: _Running) -> bool:
    return profiles.has_kubelet_certificates(running.context.settings) or bool(running.kubelet("serverTLSBootstrap"))


def _encrypts_pod_traffic(running: _Running) -> bool:
    return bool(kubeadm_fields.at(running.context.settings.cilium_values, "encryption.enabled"))


_ANONYMOUS = (
    "Probes and joining nodes are anonymous, and reach only the health checks and cluster-info."
    " docs/migrate/kubespray.md shows how to narrow that"
)
_OWN_ENCRYPTION = "Set slipway_encrypt_secrets to false, and give the API server your --encryption-provider-config"
_POD_SECURITY = "Set slipway_pod_security"
_TLS = "to the API server, the controller manager and the scheduler, and {} in slipway_kubelet_config"
_WIREGUARD = "Only Cilium can encrypt here, with encryption in slipway_cilium_values"
TABLE = {
    "kube_api_anonymous_auth": _Safeguard(lambda value, _: values.boolean(value), _ANONYMOUS),
    "remove_anonymous_access": _Safeguard(lambda value, _: not values.boolean(value), _ANONYMOUS),
    "authorization_modes": _Safeguard(_authorizes, "Give authorization-mode in slipway_api_server_args"),
    "kube_webhook_authorization": _Safeguard(
        _if_on(lambda running: _authorizes("Webhook", running)), "Give the API server that webhook"
    ),
    "kube_apiserver_use_authorization_config_file": _has_flag("authorization-config"),
    "tls_min_version": _Safeguard(
        _has_tls_version, f"Give --tls-min-version {_TLS.format('tlsMinVersion')}", is_of_masters=False
    ),
    "tls_cipher_suites": _Safeguard(
        lambda value, running: _has_ciphers(value, running.of_tls_servers("tls-cipher-suites", "tlsCipherSuites")),
        f"Give --tls-cipher-suites {_TLS.format('tlsCipherSuites')}",
        is_of_masters=False,
    ),
    "etcd_tls_cipher_suites": _Safeguard(_has_etcd_ciphers, "Give cipher-suites in etcd.local.extraArgs"),
    "kube_pod_security_default_enforce": _Safeguard(_has_pod_security, _POD_SECURITY),
    "kube_pod_security_use_default": _Safeguard(
        lambda _, running: (
            "kube_pod_security_default_enforce" in running.variables or _has_pod_security("baseline", running)
        ),
        _POD_SECURITY,
    ),
    "kube_encryption_algorithm": _Safeguard(
        lambda value, running: value != "kms" or _has_own_encryption(running), _OWN_ENCRYPTION
    ),
    "kube_encryption_resources": _Safeguard(
        lambda value, running: values.items(value) == ["secrets"] or _has_own_encryption(running), _OWN_ENCRYPTION
    ),
    "kubernetes_audit": _has_flag("audit-policy-file"),
    "kubernetes_audit_webhook": _has_flag("audit-webhook-config-file"),
    "audit_policy_custom_rules": _Safeguard(
        lambda _, running: isinstance(running.context.settings.audit_policy, dict), "Set slipway_audit_policy"
    ),
    "audit_log_maxage": _at_least("audit-log-maxage"),
    "audit_log_maxbackups": _at_least("audit-log-maxbackup"),
    "kube_apiserver_enable_admission_plugins": _Safeguard(
        _admits, "Give enable-admission-plugins in slipway_api_server_args"
    ),
    "kube_profiling": _Safeguard(
        lambda value, running: values.boolean(value) or running.flag("profiling") == ["false"],
        "Set slipway_profile to baseline",
    ),
    "kube_apiserver_bind_address": _Safeguard(
        lambda value, running: value in ("0.0.0.0", "::") or running.flag("bind-address"),
        "Give bind-address in slipway_node_kubeadm_patches",
    ),
    "kube_kubeadm_apiserver_extra_args": _Safeguard(_has_flags, "Give those flags in slipway_api_server_args"),
    "kube_asymmetric_encryption_algorithm": _Safeguard(
        lambda value, running: value in ("RSA-2048", running.context.settings.key_algorithm),
        "Set slipway_key_algorithm",
    ),
    "kube_cert_validity_period": _Safeguard(
        lambda value, running: running.context.settings.cert_lifetime <= values.duration(value),
        "Set slipway_cert_lifetime",
    ),
    "kube_proxy_nodeport_addresses": _Safeguard(
        lambda value, running: not values.items(value) or running.context.documents.proxy.get("nodePortAddresses"),
        "Set nodePortAddresses in slipway_kube_proxy_config",
    ),
    "kubelet_seccomp_default": _of_kubelet("seccompDefault"),
    "kubelet_protect_kernel_defaults": _of_kubelet("protectKernelDefaults"),
    "kubelet_pod_pids_limit": _Safeguard(
        lambda value, running: int(value) < 0 or 0 < int(running.kubelet("podPidsLimit") or -1) <= int(value),
        "Set podPidsLimit in slipway_kubelet_config",
        is_of_masters=False,
    ),
    "kubelet_rotate_server_certificates": _Safeguard(
        _if_on(_has_serving_certificate), "Set slipway_kubelet_serving_certs", is_of_masters=False
    ),
    "kubelet_systemd_hardening": _Safeguard(
        _if_on(lambda running: running.context.settings.firewall == "open"),
        "Set slipway_firewall to open",
        is_of_masters=False,
    ),
    "calico_wireguard_enabled": _Safeguard(_if_on(_encrypts_pod_traffic), _WIREGUARD),
    "cilium_encryption_enabled": _Safeguard(_if_on(_encrypts_pod_traffic), _WIREGUARD),
    "flannel_backend_type": _Safeguard(
        lambda value, running: value != "wireguard" or _encrypts_pod_traffic(running), _WIREGUARD
    ),
}


def _holds(name: str, running: _Running) -> bool:
    value = running.variables[name]
    safeguard = TABLE[name]
    if value in (None, "", [], {}) or (safeguard.is_of_masters and not running.context.node.master):
        return True
    try:
        return bool(safeguard.holds(value, running))
    except (Invalid, ValueError, TypeError):
        return False


def check(context: NodeContext, variables: Mapping[str, Any]) -> Iterable[Finding]:
    """`variables` are the host's own. No value is quoted, for a webhook's address may hold a token."""
    running = _Running(context, variables)
    for name in variables:
        if not _holds(name, running):
            text = f"kubespray's {name} has no effect here, so the cluster is weaker than it says."
            way_out = f"{TABLE[name].way_out}. To do without it, remove that variable."
            yield Finding(context.node.host, f"{text} {way_out}", fatal=context.cluster.is_new_cluster)
