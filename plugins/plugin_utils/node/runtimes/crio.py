"""The files of CRI-O: one for a host's own, and all for Slipway's."""

from typing import Any

from ....module_utils.shared import layout, networks
from ...base import toml_text
from ...base.files import File, to_base64, to_json, unit_file
from ...formats.sources import Registry
from ...settings.table import Settings
from ..context import NodeContext
from . import registry_access

CONFIG = "/etc/crio/crio.conf.d/90-slipway.conf"
# Slipway's other files for it, out of the way of podman's.
FOLDER = f"{layout.CONFIG_DIR}/crio"
_POLICY = f"{FOLDER}/policy.json"
_LOGINS = f"{FOLDER}/auth.json"
_CAS = f"{FOLDER}/cas"
_REGISTRIES = "/etc/containers/registries.conf.d/90-slipway.conf"
_DOCKER_CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD"),
    *("NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)


def config(context: NodeContext) -> File:
    image: dict[str, Any] = {
        "pause_image": context.image("pause"),
        "pinned_images": [image.reference for image in context.images],
    }
    runtime: dict[str, Any] = {}
    if context.settings.crio_capabilities == "docker":
        runtime["default_capabilities"] = _DOCKER_CAPABILITIES
    if context.settings.runtime == "crio":
        image |= {"signature_policy": _POLICY, "global_auth_file": _LOGINS}
        helpers = layout.CRIO_HELPERS_DIR
        runtime["default_runtime"] = "crun"
        runtime["runtimes"] = {
            name: {
                "runtime_path": f"{helpers}/{name}",
                "runtime_root": f"/run/{name}",
                "monitor_path": f"{helpers}/conmon",
            }
            for name in ("crun", "runc")
        }
    # Or pods would get podman's network until the cluster's has written its file.
    name = networks.NETWORKS[context.cluster.artifacts.cni].cni_name
    crio = {"image": image, "runtime": runtime, "network": {"cni_default_network": name} if name else {}}
    return toml_text.read_at_start(CONFIG, {"crio": {key: body for key, body in crio.items() if body}}, context.state)


def files(context: NodeContext) -> list[File]:
    settings = context.settings
    proxy = registry_access.proxy_files(context)
    cas = [File(f"{_CAS}/trusted.crt", settings.trusted_cas, needs="restart")] if settings.trusted_cas else []
    unit = unit_file(
        layout.CRIO_UNIT,
        "CRI-O",
        {
            "Type": "notify",
            "EnvironmentFile": [file.path for file in proxy],
            # Go reads this folder beside the system's file of CAs.
            "Environment": [f"SSL_CERT_DIR={_CAS}"] if cas else [],
            "ExecStart": f"{layout.BIN_DIR}/crio",
            "TasksMax": "infinity",
            "OOMScoreAdjust": "-999",
            # After a power cut it checks every image first.
            "TimeoutStartSec": "0",
        },
        After="network.target dbus.service",
    )
    logins = {
        host: {"auth": to_base64(f"{registry.username}:{registry.password}")}
        for host, registry in settings.registries.items()
        if registry.username
    }
    return [
        unit,
        config(context),
        # As containerd does, and CRI-O's own packages.
        File(_POLICY, to_json({"default": [{"type": "insecureAcceptAnything"}]})),
        File(_LOGINS, to_json({"auths": logins}), 0o600),
        toml_text.read_at_start(_REGISTRIES, _registries(settings), context.state),
        *cas,
        *proxy,
    ]


def _registries(settings: Settings) -> dict[str, Any]:
    def entry(location: str) -> dict[str, Any]:
        options = settings.registries.get(location.partition("/")[0], Registry())
        return {"location": location, "insecure": options.plain_http or options.skip_verify}

    # Kubernetes' manifests take it that `nginx` is on Docker Hub.
    table: dict[str, Any] = {"unqualified-search-registries": ["docker.io"]}
    for host, registry in sorted(settings.registries.items()):
        mirrors = {"mirror": list(map(entry, registry.mirrors))} if registry.mirrors else {}
        table.setdefault("registry", []).append(entry(host) | mirrors)
    return table
