"""The cluster's ConfigMap, which has for each stored part what it was made from, and its objects."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import TypedDict

from ...cluster import drift, kube, manifests
from ...shared.errors import HostError
from ...shared.k8s import Object
from . import serving_certificate

NAME = "slipway"
_FORMAT = "1"


class Part(TypedDict, total=False):
    # Empty while it is being changed.
    inputs: str
    content: str
    # API paths, in the order in which they were applied.
    objects: list[str]
    stamps: dict[str, str]
    leaving: list[str]
    # For a chart, the namespace of its release.
    release: str
    has_serving_certificate: bool


Parts = Mapping[str, Part]


def parts(api: kube.Api) -> dict[str, Part]:
    record = api.config_map(NAME)
    if record.get("format", _FORMAT) != _FORMAT:
        text = f"The ConfigMap {NAME} has format {record['format']}, from a newer Slipway. Upgrade the collection."
        raise HostError(text)
    return {name: json.loads(record[name]) for name in record if name != "format"}


def put(api: kube.Api, name: str, part: Part | None) -> None:
    api.put_config_map(NAME, {"format": _FORMAT, name: json.dumps(part) if part else None})


def manager(name: str, part: Part) -> str:
    return "helm" if part.get("release") else manifests.manager_of(name)


def stamps(applier: manifests.Applier, stored: Iterable[Object], field_manager: str) -> dict[str, str]:
    """What a later run needs to notice an edit. A Job may delete itself when it is done."""
    return {
        str(applier.path(item)): drift.stamp(item["metadata"], field_manager)
        for item in stored
        if item["kind"] != "Job"
    }


def release_name(name: str) -> str:
    return name.partition(".")[2]


def half_removed(api: kube.Api, name: str, namespace: str) -> list[str]:
    """The path of a revision that helm was cut off from uninstalling. It blocks every upgrade."""
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    revisions = api.items(secrets, labelSelector=f"owner=helm,name={release_name(name)},status=uninstalling")
    return [f"{secrets}/{revision['metadata']['name']}" for revision in revisions]


def edited(api: kube.Api, name: str, part: Part) -> list[str]:
    # An earlier release kept no stamps, so any of its objects may have been edited.
    if "stamps" not in part:
        return list(part["objects"])
    paths = drift.edited(api, manager(name, part), part["stamps"])
    if part.get("release"):
        paths += half_removed(api, name, part["release"])
    if part.get("has_serving_certificate") and serving_certificate.is_stale(api):
        paths.append(serving_certificate.SECRET)
    return paths
