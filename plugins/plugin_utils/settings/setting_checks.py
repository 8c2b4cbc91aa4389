"""Settings that make sense only together."""

import ipaddress
from collections.abc import Iterable

from ..base.problems import Finding
from ..formats import kinds
from . import endpoint
from .table import PREFIX, TABLE, Settings, name_of

_DEFAULTS = Settings()
# A setting, the one that it depends on, and the value that this must have (None: any).
_REQUIRES = {
    "api_endpoint": ("api_balancer", "external"),
    **dict.fromkeys(("ipvs_address", "ipvs_name"), ("api_balancer", "ipvs")),
    **dict.fromkeys(("cloud_config", "cloud_manifest"), ("cloud_provider", None)),
    **{name: ("oidc_issuer_url", None) for name in TABLE if name.startswith("oidc_")},
    "oidc_issuer_url": ("oidc_client_id", None),
    "backup_command": ("backup_schedule", None),
    "etcd_ca": ("etcd_endpoints", None),
    "etcd_endpoints": ("etcd_ca", None),
    "etcd_cert": ("etcd_key", None),
    "etcd_key": ("etcd_cert", None),
}


def check(settings: Settings, invalid: Iterable[str]) -> Iterable[Finding]:
    """Each complaint begins with the variable that it is about."""
    return (Finding(None, text, setting=name_of(text.split()[0])) for text in _complaints(settings, set(invalid)))


def _complaints(settings: Settings, skipped: set[str]) -> Iterable[str]:
    for name, (other, wanted) in _REQUIRES.items():
        actual = getattr(settings, other)
        unmet = actual != wanted if wanted else not actual
        if getattr(settings, name) != getattr(_DEFAULTS, name) and unmet and other not in skipped:
            yield f"{PREFIX}{name} has no effect unless {PREFIX}{other} is {wanted or 'set'}. Set that, or remove it."
    if settings.floating_router_id and not (settings.floating_address or settings.api_endpoint or skipped):
        yield "slipway_floating_router_id has no effect unless slipway_floating_address is set. Set that, or remove it."
    if settings.pod_security_exempt and not (settings.pod_security or settings.pod_security_warn or skipped):
        yield "slipway_pod_security_exempt has no effect unless slipway_pod_security is set. Set that, or remove it."
    if settings.etcd_cert and not (settings.etcd_endpoints or skipped):
        yield "slipway_etcd_cert has no effect unless slipway_etcd_endpoints is set. Set that, or remove it."
    if settings.kubelet_serving_certs and settings.kubelet_config.get("serverTLSBootstrap"):
        yield "slipway_kubelet_serving_certs and serverTLSBootstrap would each give kubelets a certificate. Keep one."
    if settings.backup_schedule == "auto":
        yield "slipway_backup_schedule auto is not one of systemd's calendar times. Write one such as daily."
    if settings.corefile and not settings.coredns:
        yield "slipway_corefile has no effect while slipway_coredns is false. Remove one."
    if not skipped & {"pod_cidr", "service_cidr"}:
        yield from _check_api_addresses(settings)


def _check_api_addresses(settings: Settings) -> Iterable[str]:
    addresses = {
        "ipvs_address": settings.api_balancer == "ipvs" and endpoint.virtual_address(settings),
        "api_endpoint": settings.api_endpoint and kinds.as_ip(settings.api_endpoint.host),
        "floating_address": settings.floating_address,
    }
    for name, ip in ((name, ip) for name, ip in addresses.items() if ip):
        for noun, cidrs in (("pod_cidr", settings.pod_cidr), ("service_cidr", settings.service_cidr)):
            for cidr in (cidr for cidr in cidrs if ipaddress.ip_address(ip) in cidr):
                yield f"{PREFIX}{name} {ip} lies inside {PREFIX}{noun} {cidr}. Choose another address or CIDR."
    if settings.ipvs_address and kinds.family(settings.ipvs_address) != settings.service_cidr[0].version:
        yield (
            f"slipway_ipvs_address {settings.ipvs_address} is not of the family of slipway_service_cidr"
            f" {settings.service_cidr[0]}. Make them agree."
        )
