"""The cloud's configuration, as the Secret that its controller reads."""

import base64

from ...module_utils.shared.k8s import Object
from ..settings.table import Settings

PART = "cloud"
NAMESPACE = "kube-system"
_SECRETS = {"azure": ("azure-cloud-provider", "cloud-config"), "vsphere": ("vsphere-cloud-config", "vsphere.conf")}


def secret_of(settings: Settings) -> tuple[str, str]:
    """The Secret's name, and the key in it."""
    return _SECRETS.get(settings.cloud_provider or "", ("cloud-config", "cloud.conf"))


def secrets(settings: Settings) -> list[Object]:
    if not (settings.cloud_provider and settings.cloud_config):
        return []
    name, key = secret_of(settings)
    data = {key: base64.b64encode(settings.cloud_config.encode()).decode()}
    return [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": NAMESPACE}, "data": data}]
