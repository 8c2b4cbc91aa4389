"""The embedded registry: read-only, on every master, behind each node's balancer."""

import posixpath
from typing import Any

from ...module_utils.shared import layout
from ..artifacts.catalog import Artifact, Image
from ..base.files import NOTICE, File, Service, retired, to_base64, unit_file
from ..base.yaml_text import to_yaml
from ..formats.x509 import Profile
from ..pki.authorities import CLUSTER
from ..pki.certificates import Leaf
from .context import NodeContext

_CONFIG = f"{layout.REGISTRY_DIR}/config.yaml"
_TLS = {
    "certificate": f"{layout.KUBERNETES_DIR}/{layout.REGISTRY_SERVING}.crt",
    "key": f"{layout.KUBERNETES_DIR}/{layout.REGISTRY_SERVING}.key",
}


def is_here(context: NodeContext) -> bool:
    return context.settings.embedded_registry and context.node.master


def leaves(context: NodeContext) -> list[Leaf]:
    profile = Profile("slipway-registry", usages=frozenset(["server"]), sans=frozenset(["127.0.0.1", context.node.ip]))
    return [Leaf(layout.REGISTRY_SERVING, CLUSTER, profile, unit=layout.REGISTRY_UNIT)] if is_here(context) else []


def service(context: NodeContext) -> Service | None:
    if not is_here(context):
        return retired(layout.REGISTRY_UNIT, context.state.owned, f"{layout.REGISTRY_DIR}/")
    config = {
        "version": "0.1",
        "log": {"level": "warn", "accesslog": {"disabled": True}},
        "storage": {
            "filesystem": {"rootdirectory": layout.REGISTRY_DATA},
            # Were it writable, the masters' copies would drift apart, and any node could replace any image.
            "maintenance": {"readonly": {"enabled": True}, "uploadpurging": {"enabled": False}},
        },
        "auth": {"htpasswd": {"realm": "slipway", "path": layout.REGISTRY_HTPASSWD}},
        "http": {"addr": layout.host_port(context.node.ip, layout.REGISTRY_PORT), "tls": _TLS},
    }
    unit = unit_file(
        layout.REGISTRY_UNIT,
        "The registry of the bundle's images",
        {
            "RootDirectory": context.root_of("registry"),
            "BindReadOnlyPaths": [layout.REGISTRY_DIR, layout.REGISTRY_DATA, *_TLS.values()],
            "MountAPIVFS": "yes",
            "CapabilityBoundingSet": "",
            "NoNewPrivileges": "yes",
            "ExecStart": f"/bin/registry serve {_CONFIG}",
        },
        After="network.target",
    )
    files = (
        unit,
        File(_CONFIG, NOTICE + to_yaml(config), needs="restart"),
        File(layout.REGISTRY_PASSWORD, context.cluster.registry_password, 0o600, needs="restart"),
    )
    return Service(layout.REGISTRY_UNIT, files, f"https://{layout.host_port(context.node.ip, layout.REGISTRY_PORT)}/")


def served_images(context: NodeContext) -> dict[str, list[Artifact]]:
    """Each image of the bundle under the name that nodes ask for, with its archive for every architecture."""
    artifacts = context.cluster.artifacts
    images: list[Image] = context.all_images if is_here(context) and not context.cluster.upgrade.passing else []
    served = {
        image.reference: [file for file in artifacts.files if file.reference == image.upstream] for image in images
    }
    # What it has of a release that the bundle does not hold stays as it is.
    return {reference: archives for reference, archives in served.items() if archives or not artifacts.is_of_hosts}


def missing(context: NodeContext) -> dict[str, list[Artifact]]:
    return {
        reference: archives
        for reference, archives in served_images(context).items()
        if context.state.registry_images.get(reference) != sorted(file.sha256 for file in archives)
    }


def mirror_of(host: str, password: str) -> tuple[str, dict[str, Any]]:
    """The entry of containerd's hosts.toml that sends pulls for a registry's images here."""
    login = to_base64(f"{layout.REGISTRY_USER}:{password}")
    options = {
        "capabilities": ["pull", "resolve"],
        "override_path": True,
        "ca": f"{layout.PKI_DIR}/ca.crt",
        "header": {"Authorization": f"Basic {login}"},
    }
    return posixpath.join(f"https://{layout.REGISTRY_ENDPOINT}/v2", layout.registry_folder(host)), options
