"""The manifests of add-ons, and their patches."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...module_utils.shared.k8s import Object
from ..base import yaml_text
from ..base.problems import Invalid, prefixed, some
from . import json_patch, object_text, strategic_merge, values

PREFIX = "addon."
# The part with the objects of slipway_runtime_classes, which come and go like an add-on's.
RUNTIME_CLASSES = "runtime-classes"
# Manifests with CRDs are larger than any setting.
SCALE = 32


@dataclass(frozen=True)
class Patch:
    kind: str
    name: str
    namespace: str
    # A merge patch, or RFC 6902 operations.
    change: Object | list[json_patch.Operation]


def patch(value: Any) -> Patch:
    given = values.mapping(value)
    if "patch" in given:
        entry = values.record(given, ("kind", "patch"), ("name", "namespace"))
        change = json_patch.operations(entry["patch"])
        return Patch(str(entry["kind"]), str(entry.get("name", "")), str(entry.get("namespace", "")), change)
    metadata = given.get("metadata") or {}
    if not given.get("kind") or not isinstance(metadata, dict):
        raise Invalid("has a patch with no kind. Give part of an object, or {kind, name, patch} with operations.")
    return Patch(str(given["kind"]), str(metadata.get("name", "")), str(metadata.get("namespace", "")), given)


def is_addon(part: str) -> bool:
    return part.startswith(PREFIX) or part == RUNTIME_CLASSES


def unlisted(documents: Iterable[Any]) -> list[Any]:
    """The documents, with the items of each List in its place."""
    objects: list[Object] = []
    for obj in documents:
        is_list = isinstance(obj, dict) and str(obj.get("kind")).endswith("List") and "items" in obj
        is_list = is_list and isinstance(obj["items"] or [], list)
        objects += obj["items"] or [] if is_list else [obj]
    return objects


def objects_in(text: str) -> list[Object]:
    objects = unlisted(yaml_text.with_spellings(text, SCALE))
    for number, obj in enumerate(objects, 1):
        if not _is_object(obj):
            kind = f", a {obj['kind']}" if isinstance(obj, dict) and isinstance(obj.get("kind"), str) else ""
            raise Invalid(f"has a document (number {number}{kind}) that lacks apiVersion, kind or metadata.name.")
    return list(map(_typed, objects))


def _typed(obj: Object) -> Object:
    name = obj["metadata"]["name"]
    with prefixed(f"has the {obj['kind']} {getattr(name, 'text', name)}, which"):
        return object_text.typed(obj)


def _is_object(obj: Any) -> bool:
    if not (isinstance(obj, dict) and isinstance(obj.get("metadata"), dict)):
        return False
    has_name = isinstance(obj["metadata"].get("name") or None, (str, int, yaml_text.Unquoted))
    return has_name and all(obj.get(key) and isinstance(obj[key], str) for key in ("apiVersion", "kind"))


def label(obj: Object) -> str:
    return f"{obj['kind']} {obj['metadata'].get('name')}"


def resources_in(kustomization: str) -> list[str]:
    """The paths that a kustomization lists. Whatever else it asks for needs kustomize itself."""
    way_out = "Give the output of `kubectl kustomize` instead."
    match yaml_text.from_yaml(kustomization):
        case [{"resources": list(names), **rest}] if all(isinstance(name, str) for name in names):
            if more := [str(key) for key in rest if key not in ("apiVersion", "kind", "metadata")]:
                raise Invalid(f"uses {some(more)}, where Slipway follows only `resources`. {way_out}")
            if any(re.search(r"://|^git@|^github\.com/", name) for name in names):
                raise Invalid(f"lists an address. {way_out}")
            return names
    raise Invalid(f"has no list of paths in `resources`. {way_out}")


def patched(objects: list[Object], patches: Iterable[Patch]) -> tuple[list[Object], list[str]]:
    """Also return a warning for each list that a patch replaces, with the loss of an entry."""
    objects = list(objects)
    warnings: list[str] = []
    places: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, obj in enumerate(objects):
        for name in ("", obj["metadata"]["name"]):
            places[obj["kind"].lower(), name].append(index)
    for patch in patches:
        of_name = places[patch.kind.lower(), patch.name]
        indexes = [index for index in of_name if patch.namespace in ("", objects[index]["metadata"].get("namespace"))]
        if not indexes:
            what = " ".join(filter(None, (patch.kind, patch.name)))
            raise Invalid(f"has a patch for {what}, which matches no object. Correct its kind, name or namespace.")
        for index in indexes:
            subject = f"has a patch for the {label(objects[index])} that"
            with prefixed(subject):
                objects[index], shortened = _with_patch(objects[index], patch)
            warnings += (
                f"{subject} replaces the whole of {path}, as kubectl would, and so drops an entry. To add one, use"
                " the operation add at its /-. To mean the replacement, add the entry {$patch: replace}."
                for path in shortened
            )
    return objects, warnings


def _with_patch(obj: Object, patch: Patch) -> tuple[Object, list[str]]:
    shortened: list[str] = []
    if isinstance(patch.change, list):
        changed = json_patch.apply(obj, patch.change)
    else:
        head = {key: obj[key] for key in ("apiVersion", "kind")}
        merge = strategic_merge.Merge(obj, object_text.typed(patch.change | head))
        changed = merge.result | {"apiVersion": patch.change.get("apiVersion", obj["apiVersion"])}
        shortened = merge.shortened
    if not _is_object(changed):
        raise Invalid("leaves it without apiVersion, kind or metadata.name. Keep those.")
    return object_text.typed(changed), shortened


def in_order(objects: Iterable[Object]) -> list[Object]:
    """The objects as written, except that what others live in or are made from goes first."""
    return sorted(objects, key=lambda obj: obj["kind"] not in ("Namespace", "CustomResourceDefinition"))
