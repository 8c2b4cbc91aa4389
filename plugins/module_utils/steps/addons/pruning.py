"""Deleting the objects that have left an add-on, and telling which of them would take data along."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ...cluster import kube, manifests, rollouts
from ...host.ledger import Host
from ...shared.errors import HostError
from ...shared.k8s import Object
from ...shared.operations import addons
from ...shared.state import AddonState
from . import record

# What these made, an add-on has only changed.
_MAKERS = ("kubeadm", "kube-apiserver", "helm")
_LASTING = re.compile(r"/api/v1/namespaces/(default|kube-(system|public|node-lease))")


def _in_use(parts: record.Parts) -> set[str]:
    """All parts' objects, and the Namespaces that hold those."""
    paths = [path for part in parts.values() for path in part.get("objects", ())]
    holders = {match[1] for path in paths if (match := re.search(r"/namespaces/([^/]+)/", path))}
    holders |= {part["release"] for part in parts.values() if part.get("release") and part["inputs"] != addons.ABSENT}
    return {*map(addons.identity, paths), *(f"/api/v1/namespaces/{name}" for name in holders)}


def with_objects(part: record.Part, paths: Iterable[str]) -> record.Part:
    """The part with these objects. Its other objects are then leaving."""
    objects = list(dict.fromkeys(paths))
    staying = set(map(addons.identity, objects))
    former = dict.fromkeys([*part.get("leaving", ()), *part.get("objects", ())])
    return {**part, "objects": objects, "leaving": [path for path in former if addons.identity(path) not in staying]}


def leaving(api: kube.Api, name: str, parts: record.Parts) -> list[str]:
    """The leaving objects that are still there, and are this add-on's alone."""
    part = parts[name]
    paths = []
    in_use = _in_use(parts) if part.get("leaving") else set()
    for path in part.get("leaving", ()):
        if addons.identity(path) in in_use or _LASTING.fullmatch(path):
            continue
        # One whose own API does not answer stays listed.
        with suppress(HostError):
            metadata = api.metadata(path)
            if metadata is None:
                continue
            managers = {each["manager"] for each in metadata.get("managedFields", ()) if "subresource" not in each}
            if managers & (set(_MAKERS) - {record.manager(name, part)}):
                continue
        paths.append(path)
    return paths


def data_owners(api: kube.Api) -> dict[str, Object]:
    """The objects whose deletion takes data with it, because the garbage collector then deletes a claim or a volume.

    The keys are their paths, without the version of their API. The owners of owners count too.
    """
    applier = manifests.Applier(api, "")
    owners = dict[str, Object]()
    kinds = ("persistentvolumeclaims", "persistentvolumes", "namespaces")
    pending = [item["metadata"] for kind in kinds for item in api.pages(f"/api/v1/{kind}")]
    while pending:
        owned = pending.pop()
        # A pod's claim is an ephemeral volume.
        for reference in (reference for reference in owned.get("ownerReferences", ()) if reference["kind"] != "Pod"):
            metadata = {"name": reference["name"], "namespace": owned.get("namespace", "")}
            owner = {"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata}
            # An API that does not answer cannot delete its objects either.
            with suppress(HostError):
                if (path := applier.path(owner)) and addons.identity(path) not in owners:
                    owners[addons.identity(path)] = owner
                    pending += filter(None, [api.metadata(path)])
    return owners


def guarded(api: kube.Api, paths: Iterable[str]) -> list[str]:
    """The paths whose objects are deleted only with a confirmation."""
    listed = list(paths)
    owners = {} if all(map(addons.holds_data, listed)) else data_owners(api)
    return [path for path in listed if addons.holds_data(path) or addons.identity(path) in owners]


def _state(api: kube.Api, name: str, parts: record.Parts) -> AddonState:
    paths = leaving(api, name, parts)
    return {"release": parts[name].get("release", ""), "leaving": paths, "guarded": guarded(api, paths)}


def view(api: kube.Api, parts: record.Parts) -> dict[str, AddonState]:
    return {name: _state(api, name, parts) for name, part in parts.items() if "leaving" in part}


def would_leave(requests: Sequence[addons.Settle]) -> dict[str, AddonState]:
    api = kube.Api(patience=requests[0]["timeout"])
    parts = record.parts(api)
    applier = manifests.Applier(api, "")
    for request in requests:
        after = with_objects(parts.get(request["part"], {}), filter(None, map(applier.path, request["objects"])))
        parts[request["part"]] = {**after, "inputs": request["inputs"]}
    return {request["part"]: _state(api, request["part"], parts) for request in requests}


def prune(host: Host, request: addons.Prune) -> dict[str, list[str]]:
    """Delete from last to first, so that an operator outlives its own objects."""
    api = kube.Api(patience=request["timeout"])
    kept = {}
    parts = record.parts(api)
    for name in (name for name in reversed(request["parts"]) if name in parts):
        paths = leaving(api, name, parts)
        kept[name] = [] if request["is_confirmed"] else guarded(api, paths)
        for path in (path for path in reversed(paths) if path not in kept[name]):
            rollouts.delete(api, path, addons.label(path), request["timeout"])
        is_gone = parts[name]["inputs"] == addons.ABSENT and not kept[name]
        record.put(api, name, None if is_gone else {**parts[name], "leaving": kept[name]})
    return kept
