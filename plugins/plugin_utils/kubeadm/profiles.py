"""What `slipway_profile` adds to kubeadm's documents. The user's own settings and patches come after it."""

from collections.abc import Iterator

from ...module_utils.shared import layout
from ..formats.patches import Document
from ..settings.table import Settings

# Forward secrecy and authenticated encryption. TLS 1.3 has no others.
CIPHERS = tuple(
    f"TLS_ECDHE_{key}_WITH_{cipher}"
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305")
    for key in ("ECDSA", "RSA")
)
_NO_PROFILING = {"profiling": "false"}
_BASELINE = {
    "apiServer": {"extraArgs": _NO_PROFILING},
    # The threshold is the default. The benchmark wants it said.
    "controllerManager": {"extraArgs": {**_NO_PROFILING, "terminated-pod-gc-threshold": "12500"}},
    "scheduler": {"extraArgs": _NO_PROFILING},
}
_CIS_API_SERVER = {"service-account-extend-token-expiration": "false", "tls-cipher-suites": ",".join(CIPHERS)}
_CIS_KUBELET = {"tlsCipherSuites": list(CIPHERS), "podPidsLimit": 4096, "seccompDefault": True}
EVENT_RATE_LIMIT = {
    "apiVersion": "eventratelimit.admission.k8s.io/v1alpha1",
    "kind": "Configuration",
    "limits": [{"type": "Namespace", "qps": 50, "burst": 100, "cacheSize": 2000}],
}


def is_cis(settings: Settings) -> bool:
    return settings.profile == "cis"


def has_kubelet_certificates(settings: Settings) -> bool:
    """Whether Slipway issues the kubelets' serving certificates. A kubelet that asks the API needs none."""
    if settings.kubelet_serving_certs is None:
        return is_cis(settings) and not settings.kubelet_config.get("serverTLSBootstrap")
    return settings.kubelet_serving_certs


def admission_plugins(settings: Settings) -> tuple[str, ...]:
    return ("NodeRestriction", *(("DenyServiceExternalIPs", "EventRateLimit") if is_cis(settings) else ()))


def patches(settings: Settings) -> Iterator[tuple[str, Document]]:
    if settings.profile != "none":
        yield "ClusterConfiguration", _BASELINE
    if is_cis(settings):
        plugins = {"enable-admission-plugins": ",".join(admission_plugins(settings))}
        yield "ClusterConfiguration", {"apiServer": {"extraArgs": _CIS_API_SERVER | plugins}}
        yield "KubeletConfiguration", _CIS_KUBELET
    if has_kubelet_certificates(settings):
        trust = {"kubelet-certificate-authority": f"{layout.PKI_DIR}/ca.crt"}
        yield "ClusterConfiguration", {"apiServer": {"extraArgs": trust}}
