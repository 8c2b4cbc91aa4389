"""A rotation on a master: its record, what depends on the old keys, and what follows each stage."""

from __future__ import annotations

import base64
import calendar
import hashlib
import json
import time
from contextlib import suppress
from typing import Any

from ..cluster import etcd, kube, own_pods
from ..host import disk, process
from ..host.ledger import Host
from ..shared import convergence, layout
from ..shared.errors import HostError, NotYet
from ..shared.k8s import Object
from ..shared.operations import rotation
from ..shared.state import Progress, Rotation
from . import changing, etcd_upkeep, stored

_PATH = f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"
_KARMADA = "karmada-cluster"


def read() -> dict[str, Any]:
    """The record, which is empty where there is no rotation."""
    record: dict[str, Any] = json.loads(disk.read(_PATH) or "{}")
    if record and record["format"] != rotation.FORMAT:
        raise HostError(f"{_PATH} has format {record['format']}, from a newer Slipway. Upgrade the collection.")
    return record


def view() -> Rotation | None:
    if not (record := read()):
        return None
    return {
        "kinds": record["kinds"],
        "progress": record["progress"],
        "digests": {
            stage: {name: convergence.digest(text) for name, text in files.items()}
            for stage, files in record["files"].items()
        },
        "new_ca": record["files"][rotation.FINISH][layout.CA],
        "is_recovery": record["is_recovery"],
        "is_bridged": record["is_bridged"],
    }


def note(host: Host, progress: Progress | None) -> None:
    """A master that has no record yet gets the keeper's in its turn."""
    if progress is None:
        host.remove([_PATH])
    elif record := read():
        disk.write(_PATH, json.dumps({**record, "progress": progress}, indent=1, sort_keys=True), 0o600)


def _name(item: Object) -> str:
    return f"{item['metadata']['namespace']}/{item['metadata']['name']}"


def _path(secret: Object) -> str:
    return f"/api/v1/namespaces/{secret['metadata']['namespace']}/secrets/{secret['metadata']['name']}"


def _tokens(api: kube.Api, *, of_karmada: bool) -> list[Object]:
    secrets = api.items("/api/v1/secrets", fieldSelector="type=kubernetes.io/service-account-token")
    return [secret for secret in secrets if (secret["metadata"]["namespace"] == _KARMADA) == of_karmada]


def _old_tokens(api: kube.Api) -> list[Object]:
    """A token names its key by the hash of the public half."""
    public = base64.b64decode(read()["files"][rotation.FINISH]["pki/sa.pub"].split("-----")[2])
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

    process.wait_for("the new tokens", check, timeout, interval=0.5)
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


def find_dependents(request: rotation.Search) -> rotation.Dependents:
    api = kube.Api(patience=request["timeout"])
    since = request["since"]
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


def close(host: Host, request: rotation.Close) -> rotation.Closed:
    stage = request["stage"]
    kinds = request["kinds"]
    timeout = request["timeout"]
    api = kube.Api(patience=timeout)
    tokens = []
    if rotation.CA in kinds:
        _publish_cas(api, timeout, drops_old=stage == rotation.FINISH)
        host.did("publish", "the CAs")
    now = time.time()
    if request["rewrite"]:
        changing.rewrite(host, request["rewrite"])
    if stage == rotation.SIGN and rotation.SERVICE_ACCOUNT_KEY in kinds:
        tokens = reissue_tokens(api, timeout)
        host.did("reissue", "the tokens in Secrets")
    if request["restarts_pods"]:
        mark_karmadas_tokens(api)
        own_pods.restart(api, request)
        host.did("restart", "the system's pods")
    if stage == rotation.FINISH and rotation.ENCRYPTION_KEY in kinds and request["has_own_etcd"]:
        # Earlier revisions are under the old key.
        process.wait_for("etcd", lambda: etcd_upkeep.compact_through(host, etcd.nearest(host.ledger), timeout), timeout)
    return {"actions": host.actions, "time": now, "tokens": tokens}


def _publish_cas(api: kube.Api, timeout: float, *, drops_old: bool) -> None:
    ca, front_proxy = (disk.read(f"{layout.PKI_DIR}/{name}.crt") or "" for name in ("ca", "front-proxy-ca"))
    stored.refresh_join_rules(api, timeout)
    if drops_old:
        # API servers only ever add to what aggregated servers trust.
        trusted = {"client-ca-file": ca, "requestheader-client-ca-file": front_proxy}
        api.put_config_map("extension-apiserver-authentication", trusted)
    wanted = convergence.certificate_digests(ca)

    def check() -> None:
        terminating = api.items("/api/v1/namespaces", fieldSelector="status.phase=Terminating")
        ending = {each["metadata"]["name"] for each in terminating}
        for each in api.items("/api/v1/configmaps", fieldSelector="metadata.name=kube-root-ca.crt"):
            namespace = each["metadata"]["namespace"]
            if namespace not in ending and convergence.certificate_digests(each["data"].get("ca.crt", "")) != wanted:
                raise NotYet(f"the namespace {namespace} has others")

    process.wait_for("kube-controller-manager to give pods the CAs", check, timeout, interval=1)
