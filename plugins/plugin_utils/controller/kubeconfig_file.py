"""The kubeconfigs that Slipway writes on the controller. What a user has added to one stays."""

import base64
import json
import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...module_utils.host import disk
from ...module_utils.shared.convergence import certificate_digests
from ..base.files import File
from ..base.problems import Finding, Invalid, some
from ..base.yaml_text import to_yaml
from ..formats import patches, values
from . import master_contexts
from .master_contexts import Config
from .user_files import read_text

_LISTS = ("clusters", "users", "contexts")


def path_of(setting: str) -> Path:
    return Path(setting).expanduser().resolve()


def _parse(text: str) -> Config:
    """A kubeconfig with each list as a mapping by name."""
    config = values.mapping(text)
    try:
        return config | {name: {entry["name"]: entry for entry in config.get(name) or ()} for name in _LISTS}
    except (KeyError, TypeError):
        raise Invalid("is not a kubeconfig.") from None


def _as_text(config: Config) -> str:
    return to_yaml(config | {name: list(config[name].values()) for name in _LISTS})


def _of_cluster(path: Path, ca: str, former: Iterable[str] = ()) -> Config | None:
    """None for any file but a kubeconfig of this cluster alone. `former` has the digests of its earlier CAs."""
    with suppress(Invalid, KeyError, TypeError, ValueError):
        config = _parse(disk.read(str(path)) or "")
        cas = [
            base64.b64decode(entry["cluster"]["certificate-authority-data"]) for entry in config["clusters"].values()
        ]
        known = {*certificate_digests(ca), *former}
        return config if cas and all(known & certificate_digests(each.decode()) for each in cas) else None
    return None


def check(
    setting: str | None, ca: str, name: str = "slipway_kubeconfig_file", user: str = "", former: Iterable[str] = ()
) -> Iterable[Finding]:
    """The file may be the user's ~/.kube/config, with other clusters in it. A `user`'s file is handed out."""
    if not (setting and path_of(setting).exists()) or disk.read(str(path_of(setting))) == "":
        return
    config = _of_cluster(path_of(setting), ca, former)
    advice = "Choose another path, or move it away."
    if config is None:
        yield Finding(None, f"{name} {setting} exists, and is not a kubeconfig of this cluster alone. {advice}")
    elif user and (others := [str(other) for other in config["users"] if other != user]):
        yield Finding(None, f"{name} {setting} also logs in {some(others)}, which {user} is not to get. {advice}")


def updated(setting: str, content: str, masters: Mapping[str, str] | None = None) -> File | None:
    """The file with Slipway's entries from `content`, or None if it has them. `masters` each get a context."""
    path = path_of(setting)
    text = disk.read(str(path))
    ours = _parse(content)
    if masters:
        ours = master_contexts.added(ours, masters)
        content = _as_text(ours)
    held = _parse(text) if text else ours
    merged = patches.merge(master_contexts.without_former(held, ours), {name: ours[name] for name in _LISTS})
    if merged != held:
        text = content if merged == ours else _as_text(merged)
    file = File(str(path), text or content, 0o600)
    return file if disk.differs(file.spec) else None


def is_only_slipways(path: Path, ca: str) -> bool:
    config = _of_cluster(path, ca)
    return config is not None and all(len(config[name]) == 1 for name in _LISTS)


def _entry(config: dict[str, Any], kind: str, name: Any) -> dict[str, Any]:
    entries = {entry["name"]: entry[kind] for entry in config.get(f"{kind}s") or ()}
    if name not in entries:
        raise Invalid(f"has no {kind} {name or 'that is current'}. It has: {some(entries) or 'none'}.")
    return dict(entries[name] or {})


def _from_plugin(plugin: dict[str, Any], folder: Path) -> dict[str, str]:
    """The credentials from an exec plugin, which is how clouds log in."""
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": {"interactive": False}}
    env = {var["name"]: var["value"] for var in plugin.get("env") or ()}
    env = {**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(request)}
    binary = str(folder / plugin["command"]) if "/" in plugin["command"] else plugin["command"]
    try:
        command = [binary, *(plugin.get("args") or ())]
        result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        raise Invalid(f"logs in through {binary}, which fails here. Make kubectl work with it first.") from None
    status = json.loads(result.stdout)["status"]
    names = {"token": "token", "certificate": "clientCertificateData", "key": "clientKeyData"}
    return {key: status[field] for key, field in names.items() if field in status}


def access(location: str, context: str = "") -> dict[str, Any]:
    """What `kube.Api` needs."""
    path = Path(location).expanduser().absolute()

    def pem(entry: dict[str, Any], name: str) -> str:
        if entry.get(f"{name}-data"):
            return base64.b64decode(entry[f"{name}-data"]).decode()
        return read_text(path.parent / entry[name]) if entry.get(name) else ""

    try:
        config = values.mapping(read_text(path))
        chosen = _entry(config, "context", context or config.get("current-context"))
        cluster = _entry(config, "cluster", chosen["cluster"])
        user = _entry(config, "user", chosen["user"])
        for key in ("proxy-url", "auth-provider", "username", "as"):
            if {**cluster, **user}.get(key):
                text = f"uses {key}, which Slipway does not. Give one with a certificate, a token or an exec plugin."
                raise Invalid(text)
        return {
            "server": cluster["server"].rstrip("/"),
            "server_name": cluster.get("tls-server-name"),
            "insecure": bool(cluster.get("insecure-skip-tls-verify")),
            "ca": pem(cluster, "certificate-authority"),
            "certificate": pem(user, "client-certificate"),
            "key": pem(user, "client-key"),
            "token": (user.get("token") or pem(user, "tokenFile")).strip(),
            **(_from_plugin(user["exec"], path.parent) if user.get("exec") else {}),
        }
    except Invalid:
        raise
    except (KeyError, TypeError, AttributeError, ValueError):
        raise Invalid("is not a whole kubeconfig. Check it with kubectl.") from None
