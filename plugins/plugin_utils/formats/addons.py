"""The manifests of add-ons, and their patches."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils.shared.k8s import Object
from ..base import yaml_text
from ..base.problems import Invalid, prefixed, some
from . import json_patch, kinds, values

PREFIX = "addon."
# The part with the objects of slipway_runtime_classes, which come and go like an add-on's.
RUNTIME_CLASSES = "runtime-classes"
# Manifests with CRDs are larger than any setting.
SCALE = 32
_DIRECTIVE = re.compile(r"\$(patch|retainKeys|setElementOrder/|deleteFromPrimitiveList/)")
_WORKLOADS = ("Pod", "Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job", "CronJob")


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
        objects += obj["items"] or [] if is_list else [obj]
    return objects


def objects_in(text: str) -> list[Object]:
    objects = unlisted(yaml_text.from_yaml(text, SCALE))
    for number, obj in enumerate(objects, 1):
        metadata = obj.get("metadata") if isinstance(obj, dict) else None
        if not (isinstance(metadata, dict) and metadata.get("name") and obj.get("apiVersion") and obj.get("kind")):
            raise Invalid(f"has a document (number {number}) that lacks apiVersion, kind or metadata.name.")
    return objects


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


def _named(entries: Any) -> bool:
    return isinstance(entries, list) and bool(entries) and all(isinstance(e, dict) and "name" in e for e in entries)


def _merge(old: Any, patch: Any) -> Any:
    """RFC 7386, except that containers, variables, volumes and the like merge by name."""
    if _named(old) and _named(patch):
        key = next((key for key in ("mountPath", "devicePath") if all(key in item for item in (*old, *patch))), "name")
        changes = {str(item[key]): item for item in patch}
        names = {str(item[key]) for item in old}
        merged = [_merge(item, changes.get(str(item[key]), {})) for item in old]
        new = [item for item in patch if str(item[key]) not in names]
        if unmatched := [item[key] for item in new if item.get("$patch") == "delete"]:
            raise Invalid(f"has a patch that deletes {unmatched[0]}, which matches nothing. Correct it.")
        return [item for item in merged if item.get("$patch") != "delete"] + new
    if not isinstance(patch, dict):
        return patch
    base = old if isinstance(old, dict) else {}
    merged_fields = base | {key: _merge(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged_fields.items() if patch.get(key, ...) is not None}


def _refuse_directives(value: Any) -> None:
    """A directive that is left after the merge did nothing."""
    if isinstance(value, dict) and value.get("$patch") == "delete" and "name" in value:
        raise Invalid(f"has a patch that deletes {value['name']}, which matches nothing. Correct it.")
    if isinstance(value, dict) and (words := [key for key in value if _DIRECTIVE.match(str(key))]):
        text = f"has a patch with {words[0]}, which here only deletes a named entry of a list. Use null, or operations."
        raise Invalid(text)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _refuse_directives(inner)


def patched(objects: list[Object], patches: Iterable[Patch]) -> list[Object]:
    for patch in patches:
        indexes = [
            index
            for index, obj in enumerate(objects)
            if obj["kind"].lower() == patch.kind.lower()
            and patch.name in ("", obj["metadata"]["name"])
            and patch.namespace in ("", obj["metadata"].get("namespace"))
        ]
        if not indexes:
            what = " ".join(filter(None, (patch.kind, patch.name)))
            raise Invalid(f"has a patch for {what}, which matches no object. Correct its kind, name or namespace.")
        for index in indexes:
            old = objects[index]
            if isinstance(patch.change, dict):
                objects[index] = _merge(old, {**patch.change, "kind": old["kind"]})
                _refuse_directives(objects[index])
            else:
                objects[index] = json_patch.apply(old, patch.change)
    return objects


def in_order(objects: Iterable[Object]) -> list[Object]:
    """The objects as written, except that what others live in or are made from goes first."""
    return sorted(objects, key=lambda obj: obj["kind"] not in ("Namespace", "CustomResourceDefinition"))


def images(objects: Iterable[Object]) -> list[str]:
    def containers(value: Any) -> Iterator[Object]:
        for key, entry in value.items() if isinstance(value, dict) else ():
            is_list = key in ("containers", "initContainers") and _named(entry)
            yield from entry if is_list else containers(entry)

    names = []
    for obj in objects:
        for container in containers(obj.get("spec")):
            if container.get("image"):
                names.append(container["image"])
            # An operator's own kinds may list a container only to adjust it.
            elif obj["kind"] in _WORKLOADS:
                text = f"has the container {container['name']} with no image. If a patch names it, it matches none."
                raise Invalid(text)
    with prefixed("has an image that"):
        return list(dict.fromkeys(map(kinds.image, names)))
