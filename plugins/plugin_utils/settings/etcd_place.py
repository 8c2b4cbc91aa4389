"""Where etcd is, by settings whose `etcd_group` has been settled against the inventory and the cluster."""

from ...module_utils.shared import etcd_members, layout
from .table import Settings


def kind(settings: Settings) -> str:
    if settings.etcd_endpoints:
        return etcd_members.EXTERNAL
    return etcd_members.SERVICE if settings.etcd_group else etcd_members.STACKED


def is_stacked(settings: Settings) -> bool:
    return kind(settings) == etcd_members.STACKED


def static_pods(settings: Settings) -> tuple[str, ...]:
    return etcd_members.static_pods(kind(settings))


def given_files(settings: Settings) -> dict[str, str]:
    """The certificates and key for someone else's etcd, by their names below /etc/kubernetes."""
    files = {
        layout.ETCD_CA: settings.etcd_ca,
        f"{layout.ETCD_CLIENT}.key": settings.etcd_key,
        f"{layout.ETCD_CLIENT}.crt": settings.etcd_cert,
    }
    return {name: text for name, text in files.items() if text}
