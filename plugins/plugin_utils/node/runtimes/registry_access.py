"""How containerd reaches registries: mirrors, CAs, credentials and proxies."""

import ipaddress
from typing import Any

from ....module_utils.shared import layout
from ...base.files import NOTICE, File
from ...base.toml_text import to_toml
from ...formats.sources import ANY_REGISTRY, Registry
from ...model import cidrs
from ...settings.table import Settings
from .. import registry
from ..context import NodeContext

_CAS = f"{layout.CONFIG_DIR}/registry-cas.crt"
PROXY_FILE = f"{layout.CONFIG_DIR}/proxy.env"


def is_managed(path: str, folder: str) -> bool:
    return path in (_CAS, PROXY_FILE) or path.startswith(f"{folder}/")


def _server_name(host: str) -> str:
    return "registry-1.docker.io" if host == "docker.io" else host


def hosts_files(context: NodeContext, folder: str) -> list[File]:
    """Each registry's hosts.toml. containerd reads them at each pull, so they need no restart."""
    settings = context.settings
    embedded = {image.reference.split("/")[0] for image in context.all_images} if settings.embedded_registry else set()
    trust = {"ca": _CAS} if settings.trusted_cas else {}

    def endpoint(address: str) -> tuple[str, dict[str, Any]]:
        host, _, path = address.partition("/")
        options = settings.registries.get(host, Registry())
        server = f"{'http' if options.plain_http else 'https'}://{_server_name(host)}"
        tls = {} if options.plain_http else trust | ({"skip_verify": True} if options.skip_verify else {})
        return (f"{server}/v2/{path}", tls | {"override_path": True}) if path else (server, tls)

    files = [File(_CAS, settings.trusted_cas)] if settings.trusted_cas else []
    for host in sorted({*settings.registries, *embedded, *([ANY_REGISTRY] if trust else [])}):
        server, options = endpoint(host)
        own = [registry.mirror_of(host, context.cluster.registry_password)] if host in embedded else []
        mirrors = [
            (address, {"capabilities": ["pull", "resolve"], **extra})
            for address, extra in map(endpoint, settings.registries.get(host, Registry()).mirrors)
        ]
        origin = {} if host == ANY_REGISTRY else {"server": server}
        content = to_toml({**origin, **options, **({"host": dict(own + mirrors)} if own or mirrors else {})})
        files.append(File(f"{folder}/{host}/hosts.toml", content, 0o600 if own else 0o644))
    return files


def credentials(settings: Settings) -> dict[str, Any]:
    return {
        _server_name(host): {"auth": {"username": login.username, "password": login.password}}
        for host, login in settings.registries.items()
        if login.username
    }


def bypass_list(context: NodeContext) -> list[str]:
    """NO_PROXY's entries. They name whole segments, so that a new node beside this one changes nothing here."""
    settings = context.settings
    segments = [cidrs.segment(context.state, ip) for ip in context.node.ips]
    masters = [ip for ip in context.cluster.backends if not any(ipaddress.ip_address(ip) in cidr for cidr in segments)]
    inside = [*segments, *masters, *settings.pod_cidr, *settings.service_cidr, ".svc", f".{settings.dns_domain}"]
    return list(
        dict.fromkeys(["localhost", "127.0.0.1", "::1", context.node.name, *map(str, inside), *settings.no_proxy])
    )


def proxy_files(context: NodeContext) -> list[File]:
    """The proxy's variables, for the runtime alone. The kubelet and the control plane never see a proxy."""
    settings = context.settings
    if not (settings.http_proxy or settings.https_proxy):
        return []
    variables = {
        "HTTP_PROXY": settings.http_proxy,
        "HTTPS_PROXY": settings.https_proxy or settings.http_proxy,
        "NO_PROXY": ",".join(bypass_list(context)),
    }
    content = "".join(f"{name}='{value}'\n" for name, value in variables.items() if value)
    return [File(PROXY_FILE, NOTICE + content, 0o600, "restart")]
