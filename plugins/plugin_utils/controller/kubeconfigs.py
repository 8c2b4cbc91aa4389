"""Reading a user's kubeconfig of any cluster."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from ..base.problems import Invalid, some
from ..formats import values
from .user_files import read_text


def _entry(config: dict[str, Any], kind: str, name: Any) -> dict[str, Any]:
    entries = {entry["name"]: entry[kind] for entry in config.get(f"{kind}s") or ()}
    if name not in entries:
        raise Invalid(f"has no {kind} {name or 'that is current'}. It has: {some(entries) or 'none'}.")
    return dict(entries[name] or {})


def _from_plugin(plugin: dict[str, Any], folder: Path) -> dict[str, str]:
    """As clouds log in."""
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
        cluster, user = _entry(config, "cluster", chosen["cluster"]), _entry(config, "user", chosen["user"])
        for key in (key for key in ("proxy-url", "auth-provider", "username", "as") if {**cluster, **user}.get(key)):
            raise Invalid(
                f"uses {key}, which Slipway does not. Give one with a certificate, a token or an exec plugin."
            )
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
