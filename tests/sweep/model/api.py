"""An API server: objects by path, and Secrets under the keys that it read at its start."""

import json
import re
from copy import deepcopy
from functools import cache
from urllib.parse import parse_qsl, unquote

_NAMESPACED = (
    *("Pod", "Secret", "ConfigMap", "Service", "ServiceAccount", "PersistentVolumeClaim", "Event", "Lease"),
    *("Deployment", "DaemonSet", "StatefulSet", "PodDisruptionBudget", "Role", "RoleBinding", "NetworkPolicy"),
)
_CLUSTER_WIDE = (
    *("Node", "Namespace", "PersistentVolume", "ClusterRole", "ClusterRoleBinding", "CertificateSigningRequest"),
    *("CustomResourceDefinition", "APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
)
_RESOURCES = {
    name: {"name": name, "kind": kind, "namespaced": kind in _NAMESPACED, "verbs": ["list", "patch"]}
    for kind in (*_NAMESPACED, *_CLUSTER_WIDE)
    for name in [f"{kind.lower()}s".replace("cys", "cies")]
}
_NOT_FOUND = 404, {"message": "not found"}


class Unreadable(Exception):
    pass


@cache
def keys_of(configuration):
    """In their order, as kind, name and secret. The empty one stands for plain text."""
    if not configuration:
        return [[]]
    providers = json.loads(configuration)["resources"][0]["providers"]
    return [
        [kind, key["name"], key["secret"]] if key else []
        for provider in providers
        for kind, options in provider.items()
        for key in options.get("keys", [None])
    ]


def merged(item, patch):
    if not isinstance(patch, dict):
        return patch
    base = item if isinstance(item, dict) else {}
    changed = base | {key: merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in changed.items() if value is not None}


@cache
def _collections_of(path):
    """That of its namespace, and that of all."""
    folder = path.rpartition("/")[0]
    return folder, re.sub(r"/namespaces/[^/]+/", "/", folder)


def _has_labels(item, selector):
    labels = item["metadata"].get("labels", {})
    terms = (term.partition("=") for term in selector.split(",") if term)
    return all(labels.get(key) == value if sign else key in labels for key, sign, value in terms)


def _has_fields(item, selector):
    def value_at(field):
        value = item
        for key in field.split("."):
            value = (value or {}).get(key)
        return json.dumps(bool(value)) if field == "spec.hostNetwork" else value

    return all(
        value_at(field) == value for field, _, value in (term.partition("=") for term in selector.split(",") if term)
    )


class Server:
    def __init__(self, store, process=None):
        self.store, self._objects = store, store.objects
        flags = process.flags if process else {}
        self.keys = keys_of(process and process.files.get(flags.get("encryption-provider-config")))
        self.version = "".join(re.findall(r"image: \S+:(v\S+)", process.definition if process else ""))
        # The minor version as which it behaves.
        self.minor = (flags.get("emulated-version") or self.version or "0.0").split(".")[1]

    def read(self, path):
        if path in self.store.seals and self.store.seals[path] not in self.keys:
            raise Unreadable(f"unable to transform key {path}: no matching key was found")
        return self._objects.get(path)

    def write(self, path, item):
        identity = {"name": path.rpartition("/")[2]}
        if namespace := re.search(r"/namespaces/([^/]+)/", path):
            identity["namespace"] = namespace[1]
        self._objects[path] = item | {
            "metadata": {"uid": path, "generation": 1, **item.get("metadata", {}), **identity}
        }
        if path.split("/")[-2] == "secrets":
            self.store.seals[path] = self.keys[0]
        return self._objects[path]

    def delete(self, path):
        self.store.seals.pop(path, None)
        return self._objects.pop(path, None)

    def paths_in(self, collection):
        return sorted(path for path in self._objects if collection in _collections_of(path))

    def items(self, collection, labels="", fields=""):
        everything = map(self.read, self.paths_in(collection))
        return [item for item in everything if _has_labels(item, labels) and _has_fields(item, fields)]

    def answer(self, method, target, body, content_type):
        """The status and the text."""
        path, _, query = target.partition("?")
        try:
            status, reply = self._answer(method, unquote(path), dict(parse_qsl(query)), body, content_type)
        except Unreadable as error:
            status, reply = 500, {"message": str(error)}
        return status, json.dumps(reply)

    def _answer(self, method, path, query, body, content_type):
        if method == "GET":
            return self._get(path, query)
        if path.endswith("/eviction"):
            return self._evict(path.removesuffix("/eviction"))
        if method == "POST":
            path = f"{path}/{body['metadata']['name']}"
            return (409, {"message": "already exists"}) if path in self._objects else (201, self.write(path, body))
        if "apply-patch" in content_type:
            return 200, self._apply(path, body, is_dry="dryRun" in query)
        if self.read(path) is None:
            return _NOT_FOUND
        return 200, self.delete(path) if method == "DELETE" else self.write(path, merged(self.read(path), body))

    def _get(self, path, query):
        if path == "/version":
            return 200, {"gitVersion": self.version, "emulationMinor": self.minor}
        if path == "/apis":
            return 200, {"groups": []}
        if path == "/metrics" or path.endswith("/proxy/healthz"):
            return 200, ""
        if re.fullmatch(r"/api/v1|/apis/[^/]+/[^/]+", path):
            return 200, {"resources": list(_RESOURCES.values())}
        if path.rpartition("/")[2] in _RESOURCES:
            items = self.items(path, query.get("labelSelector", ""), query.get("fieldSelector", ""))
            return 200, {"metadata": {}, "items": items}
        return (200, self.read(path)) if path in self._objects else _NOT_FOUND

    def _apply(self, path, item, *, is_dry):
        """A dry run writes to a copy of the store."""
        server = deepcopy(self) if is_dry else self
        return server.write(path, merged(self.read(path), item))

    def _evict(self, path):
        pod = self.read(path)
        if pod is None:
            return _NOT_FOUND
        for budget in self.items(f"/apis/policy/v1/namespaces/{pod['metadata']['namespace']}/poddisruptionbudgets"):
            is_covered = budget["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
            if is_covered and not budget["status"]["disruptionsAllowed"]:
                return 429, {"message": f"The disruption budget {budget['metadata']['name']} needs 1 healthy pods"}
        return 201, self.delete(path)
