"""The pods and the tokens that may still need the old keys."""

from __future__ import annotations

import base64
import calendar
import hashlib
import json
import time
from contextlib import suppress

from ...cluster import kube, own_pods
from ...host.process import wait_for
from ...shared.errors import NotYet
from ...shared.k8s import Object
from ...shared.operations import rotation
from ...shared.operations.rotation import Dependents, Search
from . import record

_KARMADA = "karmada-cluster"


def _name(item: Object) -> str:
    return f"{item['metadata']['namespace']}/{item['metadata']['name']}"


def _path(secret: Object) -> str:
    return f"/api/v1/namespaces/{secret['metadata']['namespace']}/secrets/{secret['metadata']['name']}"


def _tokens(api: kube.Api, *, of_karmada: bool) -> list[Object]:
    secrets = api.items("/api/v1/secrets", fieldSelector="type=kubernetes.io/service-account-token")
    return [secret for secret in secrets if (secret["metadata"]["namespace"] == _KARMADA) == of_karmada]


def _old_tokens(api: kube.Api) -> list[Object]:
    """A token names its key by the hash of the public half."""
    public = base64.b64decode(record.read()["files"][rotation.FINISH]["pki/sa.pub"].split("-----")[2])
    key_id = base64.urlsafe_b64encode(hashlib.sha256(public).digest()).rstrip(b"=").decode()

    def is_old(secret: Object) -> bool:
        token = base64.b64decode(secret.get("data", {}).get("token", ""))
        with suppress(ValueError):
            return bool(json.loads(base64.urlsafe_b64decode(token.split(b".")[0] + b"==")).get("kid") != key_id)
        return False

    return list(filter(is_old, _tokens(api, of_karmada=False)))


def reissue_tokens(api: kube.Api, timeout: float) -> list[str]:
    """kube-controller-manager fills a token that is missing. The one before stops working with that."""
    old = [secret for secret in _old_tokens(api) if not secret.get("immutable")]
    for secret in old:
        api.merge(_path(secret), {"data": {"token": None}})

    def check() -> None:
        for secret in filter(None, map(api.get, map(_path, old))):
            if "token" not in secret.get("data", {}):
                raise NotYet(f"{_name(secret)} has none")

    wait_for("the new tokens", check, timeout, interval=0.5)
    return list(map(_name, old))


def mark_karmadas_tokens(api: kube.Api) -> None:
    for secret in _tokens(api, of_karmada=True):
        api.merge(_path(secret), {"metadata": {"annotations": {rotation.STALE_TOKEN: "true"}}})


def _depends(pod: Object, since: float | None) -> bool:
    """What a program has read once, it may have kept."""
    volumes = pod["spec"].get("volumes", ())
    sources = [source for volume in volumes for source in volume.get("projected", {}).get("sources") or [volume]]
    mounts_keys = any(
        "serviceAccountToken" in source or source.get("configMap", {}).get("name") == "kube-root-ca.crt"
        for source in sources
    )
    statuses = [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]
    starts = [
        calendar.timegm(time.strptime(status["state"]["running"]["startedAt"], "%Y-%m-%dT%H:%M:%SZ"))
        for status in statuses
        if "running" in status["state"]
    ]
    is_old = bool(starts) and (since is None or min(starts) < since)
    return mounts_keys and is_old and "deletionTimestamp" not in pod["metadata"]


def find(request: Search) -> Dependents:
    api, since = kube.Api(patience=request["timeout"]), request["since"]
    own = own_pods.uids(api, request)
    pods = [pod for pod in api.pages("/api/v1/pods") if pod["metadata"]["uid"] not in own and _depends(pod, since)]
    of_karmada = [
        secret
        for secret in _tokens(api, of_karmada=True)
        if since is None or rotation.STALE_TOKEN in secret["metadata"].get("annotations", {})
    ]
    return {
        "pods": list(map(_name, pods)),
        "tokens": list(map(_name, _old_tokens(api))) if request["of_tokens"] else [],
        "karmada": list(map(_name, of_karmada)),
    }
