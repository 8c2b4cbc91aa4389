"""Noticing that an applied object was edited or deleted, from its metadata alone.

Whoever changes or removes a field takes it from its manager. So an object is as it was applied for as long as Slipway's
manager has the same fields, and no value need be stored or read.
"""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from ..shared import convergence, k8s
from ..shared.errors import HostError
from . import kube

# What controllers are meant to fill in, though manifests give it a first value.
_INJECTED = "f:caBundle"
_AUTOSCALER = "kube-controller-manager"


def stamp(metadata: k8s.Object, manager: str, *, also_replicas: bool = False) -> str:
    entries = metadata.get("managedFields", ())
    own: k8s.Object = next((entry["fieldsV1"] for entry in entries if entry["manager"] == manager), {})
    paths = set(_paths(own, "")) | ({"/f:spec/f:replicas"} if also_replicas else set())
    if "f:aggregationRule" in own:
        paths.discard("/f:rules")
    return convergence.digest(json.dumps(sorted(paths)))[:12]


def _paths(fields: k8s.Object, above: str) -> list[str]:
    below = {f"{above}/{name}": inner for name, inner in fields.items() if name != _INJECTED}
    return [leaf for path, inner in below.items() for leaf in (_paths(inner, path) if inner else [path])]


def edited(api: kube.Api, manager: str, stamps: Mapping[str, str]) -> list[str]:
    """The API paths of the objects that no longer have their stamp."""

    def differs(path: str) -> bool:
        try:
            metadata = api.metadata(path)
        except HostError:
            # An add-on whose own webhook or API is down must not make the whole cluster look so.
            return False
        if metadata is None:
            return True
        is_autoscaled = any(
            entry["manager"] == _AUTOSCALER and "f:spec" in entry["fieldsV1"]
            for entry in metadata.get("managedFields", ())
        )
        return stamps[path] not in (stamp(metadata, manager), stamp(metadata, manager, also_replicas=is_autoscaled))

    with ThreadPoolExecutor(4) as pool:
        return [path for path, has_drifted in zip(stamps, pool.map(differs, stamps)) if has_drifted]
