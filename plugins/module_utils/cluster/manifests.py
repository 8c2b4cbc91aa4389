"""Applying objects of any kind through the API, in order."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from functools import partial
from urllib.parse import quote

from ..host import process, web
from ..shared.errors import HostError, NotYet
from ..shared.k8s import Object
from . import kube


def label(item: Object) -> str:
    return f"{item['kind']} {item['metadata']['name']}"


def manager_of(part: str) -> str:
    """Each part has a field manager of its own, or one would strip what another set on a shared Namespace."""
    return f"slipway-{part}"


class Applier:
    def __init__(self, api: kube.Api, part: str) -> None:
        self._api = api
        self._options = f"fieldManager={quote(manager_of(part))}&force=true&fieldValidation=Strict"
        self._resources: dict[tuple[str, str], Object] = {}

    def path(self, item: Object) -> str | None:
        """The object's API path, or None if the server does not know its kind."""
        version = item["apiVersion"]
        key = (version, item["kind"])
        root = f"/{'apis' if '/' in version else 'api'}/{version}"
        if key not in self._resources:
            listed = (self._api.get(root) or {}).get("resources", [])
            self._resources.update({(version, entry["kind"]): entry for entry in listed if "/" not in entry["name"]})
        if key not in self._resources:
            return None
        namespace = item["metadata"].get("namespace") or "default"
        scope = f"/namespaces/{quote(namespace, safe='')}" if self._resources[key]["namespaced"] else ""
        return f"{root}{scope}/{self._resources[key]['name']}/{quote(item['metadata']['name'], safe=':')}"

    def apply(self, objects: Iterable[Object], timeout: float) -> list[Object]:
        """Return the objects as stored. Each waits for what an earlier one starts: a new kind, or a webhook."""
        return [process.wait_for(label(item), partial(self._apply, item), timeout, interval=0.5) for item in objects]

    def read(self, item: Object) -> Object | None:
        path = self.path(item)
        return self._api.get(path) if path else None

    def would_change(self, item: Object, timeout: float) -> bool:
        """The answer comes from a dry run, which knows the defaults, and sees edits by hand."""

        def differs() -> bool:
            live = self.read(item)
            return live is None or _comparable(live) != _comparable(self.dry_run(item))

        return process.wait_for(label(item), differs, timeout, interval=0.5)

    def dry_run(self, item: Object) -> Object:
        return self._apply(item, "&dryRun=All")

    def _apply(self, item: Object, query: str = "") -> Object:
        path = self.path(item)
        item = _with_data(item)
        if path is None:
            raise NotYet(f"the cluster has no kind {item['kind']} in {item['apiVersion']}")
        try:
            return self._api.once("PATCH", f"{path}?{self._options}{query}", item, "application/apply-patch+yaml")
        except web.HttpError as error:
            reason = _reason(error, item)
            # A field that the schema lacks is answered with 500, like a webhook that is still starting.
            if error.status in (400, 403, 422) or "failed to create typed patch" in error.body:
                raise HostError(f"The API server refuses {label(item)}: {reason}") from None
            raise NotYet(reason) from None


def _with_data(item: Object) -> Object:
    """The server moves `stringData` to `data`, which would then have no manager to lose it."""
    texts = item.get("stringData") if item["kind"] == "Secret" else None
    if not (isinstance(texts, dict) and all(isinstance(text, str) for text in texts.values())):
        return item
    data = {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()}
    return {**{key: item[key] for key in item if key != "stringData"}, "data": {**(item.get("data") or {}), **data}}


def _comparable(item: Object) -> Object:
    return {**item, "status": None, "metadata": item["metadata"].get("labels")}


def _reason(error: web.HttpError, item: Object) -> str:
    if item["kind"] == "Secret" and error.status != 404:
        return f"status {error.status}. Its message could quote the Secret: check the keys, and the base64 of `data`."
    return error.message
