"""A small client for the Kubernetes API. Polling through it costs far less than starting kubectl."""

from __future__ import annotations

import json
import ssl
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from ..host import credentials, disk, process, web
from ..shared import layout
from ..shared.errors import HostError, NotYet
from ..shared.k8s import Object

NODES = "/api/v1/nodes"
SYSTEM = "/api/v1/namespaces/kube-system"
SYSTEM_APPS = "/apis/apps/v1/namespaces/kube-system"
KUBECTL = (layout.KUBECTL, f"--kubeconfig={layout.ADMIN_CONF}", f"--cache-dir={layout.RUN_DIR}/kubectl")
_NO_SPACE = "etcdserver: mvcc: database space exceeded"


class Api:
    def __init__(
        self,
        kubeconfig: str = layout.ADMIN_CONF,
        server: str | None = None,
        patience: float = 60,
        access: dict[str, Any] | None = None,
    ) -> None:
        """`access` stands in for the file. It may also have a token, a server_name, or be insecure."""
        config = access or credentials.parse_kubeconfig(disk.read(kubeconfig) or "")
        if not (access or config["ca"]):
            raise HostError(f"{kubeconfig} is missing or damaged.")
        try:
            identity = config.get("certificate") and f"{config['certificate']}\n{config['key']}"
            self._tls = web.tls(config["ca"], identity, config.get("server_name"), verify=not config.get("insecure"))
        except ssl.SSLError as error:
            raise HostError(f"{'The kubeconfig' if access else kubeconfig} is damaged ({error}).") from None
        self._server = server or config["server"]
        self._token = config.get("token")
        self._patience = patience

    def once(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Object:
        text = web.request(self._server + path, self._tls, method, body, content_type, 15, self._token)
        reply: Object = json.loads(text)
        return reply

    def metadata(self, path: str) -> Object | None:
        """An object's metadata without the rest, which may be large or secret. It is asked once."""
        kind = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
        try:
            text = web.request(self._server + path, self._tls, timeout=15, token=self._token, accept=kind)
        except web.HttpError as error:
            if error.status == 404:
                return None
            raise
        metadata: Object = json.loads(text)["metadata"]
        return metadata

    def text(self, path: str, timeout: float = 65) -> str:
        """/metrics waits 20 s for each member of etcd that it finds dead."""
        return web.request(self._server + path, self._tls, timeout=timeout, token=self._token)

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = "application/json",
        absent: Container[int] = (404,),
    ) -> Object | None:
        """None stands for a status in `absent`. Errors of a server that is starting or stopping are retried."""

        def ask() -> Object | Conflict | None:
            try:
                return self.once(method, path, body, content_type)
            except web.HttpError as error:
                if error.status in absent:
                    return None
                if error.status == 409:
                    return Conflict(str(error))
                if error.status in (400, 422):
                    raise HostError(str(error)) from None
                if _NO_SPACE in error.body:
                    raise EtcdFull from None
                raise

        reply = process.wait_for("the Kubernetes API", ask, self._patience, interval=0.5)
        if isinstance(reply, Conflict):
            raise reply
        return reply

    def get(self, path: str) -> Object | None:
        return self.call("GET", path)

    def items(self, path: str, **selectors: str) -> list[Object]:
        return (self.get(f"{path}?{urlencode(selectors)}") or {}).get("items") or []

    def pages(self, path: str) -> Iterator[Object]:
        """The items of a list that may be too long for one answer."""
        query = {"limit": "250"}
        while page := self.get(f"{path}?{urlencode(query)}"):
            yield from page.get("items") or ()
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    def watch(self, path: str, version: str, seconds: int) -> Iterator[Object]:
        """The events after that resourceVersion. After an error the caller must list again."""
        query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version, "timeoutSeconds": seconds}
        for line in web.lines(f"{self._server}{path}?{urlencode(query)}", self._tls, "GET"):
            if not line.endswith(b"\n"):
                raise NotYet(f"The watch of {path} broke off.")
            event = json.loads(line)
            if event["type"] == "ERROR":
                raise NotYet(f"The watch of {path} ended: {event['object'].get('message')}")
            yield event

    def create(self, collection: str, item: Object) -> None:
        """The name must be one that nobody else uses: a conflict then means that an unanswered try went through."""
        with suppress(Conflict):
            self.call("POST", collection, item)

    def require_room(self) -> None:
        """Raise EtcdFull if etcd is. It refuses a write for its quota before it sees that the object exists."""
        try:
            self.create("/api/v1/namespaces", {"metadata": {"name": "kube-system"}})
        except EtcdFull:
            raise
        except HostError:
            return

    def merge(self, path: str, patch: Object) -> Object | None:
        return self.call("PATCH", path, patch, "application/merge-patch+json")

    def delete(self, path: str, *, now: bool = False) -> bool:
        return self.call("DELETE", path, {"gracePeriodSeconds": 0} if now else None) is not None

    def config_map(self, name: str) -> dict[str, str]:
        return (self.get(f"{SYSTEM}/configmaps/{name}") or {}).get("data") or {}

    def put_config_map(self, name: str, data: Mapping[str, str | None]) -> None:
        if self.merge(f"{SYSTEM}/configmaps/{name}", {"data": data}) is None:
            self.create(f"{SYSTEM}/configmaps", {"metadata": {"name": name}, "data": data})

    def system_pods(self, app: str) -> list[Object]:
        pods = self.items(f"{SYSTEM}/pods", labelSelector=f"k8s-app={app}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def forget_node(self, name: str) -> None:
        """Delete a Node at once with its mirror pods, from which kubeadm learns etcd's addresses."""
        self.delete(f"{NODES}/{name}")
        for pod in layout.STATIC_PODS:
            self.delete(f"{SYSTEM}/pods/{pod}-{name}", now=True)


class Conflict(NotYet):
    """The object changed first. Repeating the same call cannot help, but reading it again can."""


class EtcdFull(HostError):
    """etcd keeps its alarm until someone clears it, so waiting cannot help."""

    def __init__(self) -> None:
        super().__init__(
            f"The API takes no writes: {_NO_SPACE}. Delete objects that are no longer needed, or raise etcd's quota."
            " Then clear the alarm NOSPACE, as defrag.yml does."
        )


def pod_path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def ready_url(ip: str) -> str:
    return f"https://{layout.host_port(ip, layout.API_PORT)}/readyz"


def crash_log(pod: Object) -> str:
    """The last lines of a pod that has had to be restarted; nothing for any other."""
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
    crashed = [status["name"] for status in statuses if status["restartCount"]]
    if not crashed:
        return ""
    where = (f"--namespace={pod['metadata']['namespace']}", f"--container={crashed[-1]}", pod["metadata"]["name"])
    try:
        return process.run(*KUBECTL, "logs", "--tail=8", *where).strip() or "nothing"
    except HostError as error:
        return f"nothing that could be read: {error}"
