"""Applying an add-on's objects, and waiting until they work."""

from __future__ import annotations

from ...cluster import kube, manifests, rollouts
from ...host.ledger import Host
from ...shared import k8s, layout
from ...shared.calls import Timed
from ...shared.errors import HostError
from ...shared.k8s import Object
from ...shared.operations import addons
from . import charts, data_owners, pruning, record, serving_certificate


def read(request: addons.Named) -> addons.Held:
    api, name = kube.Api(patience=request["timeout"]), request["part"]
    part = record.parts(api).get(name)
    namespace = request["release"] or (part or {}).get("release", "")
    return {
        "inputs": part["inputs"] if part and not record.edited(api, name, part) else "",
        "release": namespace,
        "manifest": charts.manifest(api, name, namespace) if namespace else "",
        "is_half_removed": bool(namespace and record.half_removed(api, name, namespace)),
    }


def read_data_owners(request: Timed) -> list[Object]:
    return list(data_owners.find(kube.Api(patience=request["timeout"])).values())


def _can_run_pods(node: Object) -> bool:
    return k8s.is_ready(node) and all(taint["key"] != layout.UNINITIALISED for taint in node["spec"].get("taints", ()))


def settle(host: Host, request: addons.Settle) -> None:
    """Its fingerprint is recorded last, so that the next run takes up one that has failed."""
    api, name, timeout = kube.Api(patience=request["timeout"]), request["part"], request["timeout"]
    applier, objects = manifests.Applier(api, name), request["objects"]
    part: record.Part = {**record.parts(api).get(name, {}), "inputs": "", "content": "whole", "stamps": {}}
    part["release"] = request["release"]
    stored: list[Object] = []
    try:
        for item in () if request["release"] else objects:
            stored += applier.apply([item], timeout)
    except HostError as error:
        paths = [*part.get("objects", ()), *(str(applier.path(item)) for item in stored)]
        record.put(api, name, pruning.with_objects(part, paths))
        raise HostError(f"{error}\nThe objects before that one stay applied.") from None
    part = pruning.with_objects(part, filter(None, map(applier.path, objects)))
    if request["release"]:
        # helm has dealt with the others, and may have kept some on purpose.
        part["leaving"] = data_owners.guarded(api, part["leaving"])
    part["has_serving_certificate"] = bool(request["signing"])
    record.put(api, name, part)
    if request["signing"]:
        serving_certificate.converge(api, request["signing"])
    # With no pod network or no cloud controller yet, no pod could ever start.
    if request["waits"] and any(map(_can_run_pods, api.items(kube.NODES))):
        for item in filter(rollouts.has_readiness, objects):
            rollouts.wait(api, applier, item, timeout, excuses_crashes=True)
    stored = list(filter(None, map(applier.read, objects))) if request["release"] else stored
    stamps = record.stamps(applier, stored, record.manager(name, part))
    record.put(api, name, {**part, "inputs": request["inputs"], "stamps": stamps})
