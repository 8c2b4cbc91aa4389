"""Deleting the objects that have left an add-on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ...cluster import kube, manifests, rollouts
from ...host.ledger import Host
from ...shared.errors import HostError
from ...shared.operations import addons
from ...shared.state import AddonState
from . import data_owners, record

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
    """Those that it had until now are then leaving."""
    objects = list(dict.fromkeys(paths))
    staying = set(map(addons.identity, objects))
    former = dict.fromkeys([*part.get("leaving", ()), *part.get("objects", ())])
    return {**part, "objects": objects, "leaving": [path for path in former if addons.identity(path) not in staying]}


def leaving(api: kube.Api, name: str, parts: record.Parts) -> list[str]:
    """Those that are still there, and are this add-on's alone."""
    part, paths = parts[name], []
    in_use = _in_use(parts) if part.get("leaving") else set()
    for path in part.get("leaving", ()):
        if addons.identity(path) in in_use or _LASTING.fullmatch(path):
            continue
        # One whose own API does not answer stays listed.
        with suppress(HostError):
            metadata = api.metadata(path)
            managers = {
                each["manager"] for each in (metadata or {}).get("managedFields", ()) if "subresource" not in each
            }
            if metadata is None or managers & (set(_MAKERS) - {record.manager(name, part)}):
                continue
        paths.append(path)
    return paths


def _state(api: kube.Api, name: str, parts: record.Parts) -> AddonState:
    paths = leaving(api, name, parts)
    return {"release": parts[name].get("release", ""), "leaving": paths, "guarded": data_owners.guarded(api, paths)}


def view(api: kube.Api, parts: record.Parts) -> dict[str, AddonState]:
    return {name: _state(api, name, parts) for name, part in parts.items() if "leaving" in part}


def would_leave(requests: Sequence[addons.Settle]) -> dict[str, AddonState]:
    api = kube.Api(patience=requests[0]["timeout"])
    parts, applier = record.parts(api), manifests.Applier(api, "")
    for request in requests:
        after = with_objects(parts.get(request["part"], {}), filter(None, map(applier.path, request["objects"])))
        parts[request["part"]] = {**after, "inputs": request["inputs"]}
    return {request["part"]: _state(api, request["part"], parts) for request in requests}


def prune(host: Host, request: addons.Prune) -> dict[str, list[str]]:
    """Last to first, so that an operator outlives its own objects."""
    api, kept = kube.Api(patience=request["timeout"]), {}
    parts = record.parts(api)
    for name in (name for name in reversed(request["parts"]) if name in parts):
        paths = leaving(api, name, parts)
        kept[name] = [] if request["is_confirmed"] else data_owners.guarded(api, paths)
        for path in (path for path in reversed(paths) if path not in kept[name]):
            rollouts.delete(api, path, addons.label(path), request["timeout"])
        is_gone = parts[name]["inputs"] == addons.ABSENT and not kept[name]
        record.put(api, name, None if is_gone else {**parts[name], "leaving": kept[name]})
    return kept
