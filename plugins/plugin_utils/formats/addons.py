"""Add-ons: manifests with patches, chosen by Kubernetes' version."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ...module_utils.shared.k8s import Object
from ...module_utils.shared.version import Version
from ..base.problems import Invalid, some
from . import json_patch, kinds, values
from .values import Kind

PREFIX = "addon."
# Manifests with CRDs are larger than any setting.
SCALE = 32
_WORKLOADS = ("Pod", "Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job", "CronJob")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">": operator.gt}
_COMPARISONS |= {"<": operator.lt, "=": operator.eq, "": operator.eq}


@dataclass(frozen=True)
class Patch:
    kind: str
    name: str
    namespace: str
    # A merge patch, or RFC 6902 operations.
    change: Object | list[json_patch.Operation]


@dataclass(frozen=True)
class Addon:
    name: str
    # The path of a file or a folder, or YAML text.
    manifest: str
    patches: tuple[Patch, ...] = ()
    versions: tuple[tuple[str, tuple[int, ...]], ...] = ()

    @property
    def is_text(self) -> bool:
        return _is_text(self.manifest)

    def suits(self, version: Version) -> bool:
        """`<=1.33` takes in all of 1.33's patch releases."""
        return all(_COMPARISONS[sign](version[: len(bound)], bound) for sign, bound in self.versions)


def _is_text(manifest: str) -> bool:
    return "\n" in manifest or manifest.startswith("{")


def _versions(value: Any) -> Iterator[tuple[str, tuple[int, ...]]]:
    spelt = ",".join(map(values.text, value)) if isinstance(value, list) else values.text(value)
    for word in values.items(re.sub(r"([<>=])\s+", r"\1", spelt)):
        found = re.fullmatch(r"([<>]=?|==?|!=|)v?([0-9]+\.[0-9]+(\.[0-9]+)?)", word)
        if not found:
            raise Invalid(f'has {word} among its Kubernetes versions. Write conditions such as ">=1.32, <1.35".')
        yield found.group(1), tuple(map(int, found.group(2).split(".")))


def _patch(value: Any) -> Patch:
    given = values.mapping(value)
    if "patch" in given:
        entry = values.record(given, ("kind", "patch"), ("name", "namespace"))
        place, change = entry, json_patch.operations(entry["patch"])
        return Patch(str(entry["kind"]), str(place.get("name", "")), str(place.get("namespace", "")), change)
    place = given.get("metadata") or {}
    if not given.get("kind") or not isinstance(place, dict):
        raise Invalid("has a patch with no kind. Give part of an object, or {kind, name, patch} with operations.")
    return Patch(str(given["kind"]), str(place.get("name", "")), str(place.get("namespace", "")), given)


def one(value: Any, name: str = "") -> Addon:
    """A bare path will do, and the file gives the name."""
    entry = values.record(
        {"manifest": value} if isinstance(value, str) else value, ("manifest",), ("name", "patches", "kubernetes")
    )
    if not isinstance(entry["manifest"], str):
        raise Invalid("has a manifest that is neither a path nor YAML text. For objects, use the filter to_yaml.")
    manifest = entry["manifest"].strip()
    stem = "" if _is_text(manifest) else re.sub(r"\.(ya?ml|json)$", "", manifest.rstrip("/").rpartition("/")[2])
    name = name or values.text(entry.get("name", stem))
    if not re.fullmatch(r"[A-Za-z0-9][-\w.]{0,62}", name, re.ASCII):
        raise Invalid(f"has an add-on named {name!r}. Give it a `name` of letters, digits, hyphens and dots.")
    try:
        patches = tuple(map(_patch, values.documents(entry.get("patches", []))))
        return Addon(name, manifest, patches, tuple(_versions(entry.get("kubernetes", ""))))
    except Invalid as error:
        raise Invalid(f"holds {name}, which {error}") from None


def _parse(value: Any) -> tuple[Addon, ...]:
    if isinstance(value, str):
        value = values.documents(value) if re.match(r"\s*([-\[{]|\w+:\s)", value) else value.split(",")
    return tuple(one(each) for each in (value if isinstance(value, list) else [value]) if each)


def objects_in(text: str) -> list[Object]:
    found: list[Object] = []
    for each in values.from_yaml(text, SCALE):
        is_list = isinstance(each, dict) and str(each.get("kind")).endswith("List") and "items" in each
        found += each["items"] or [] if is_list else [each]
    for place, each in enumerate(found, 1):
        metadata = each.get("metadata") if isinstance(each, dict) else None
        if not (isinstance(metadata, dict) and metadata.get("name") and each.get("apiVersion") and each.get("kind")):
            raise Invalid(f"has a document (number {place}) that lacks apiVersion, kind or metadata.name.")
    return found


def resources_in(kustomization: str) -> list[str]:
    """The paths that it lists. Whatever else it asks for needs kustomize itself."""
    way_out = "Give the output of `kubectl kustomize` instead."
    match values.from_yaml(kustomization):
        case [{"resources": list(names), **rest}] if all(isinstance(name, str) for name in names):
            if more := [str(key) for key in rest if key not in ("apiVersion", "kind", "metadata")]:
                raise Invalid(f"uses {some(more)}, where Slipway follows only `resources`. {way_out}")
            if any(re.search(r"://|^git@|^github\.com/", name) for name in names):
                raise Invalid(f"lists an address. {way_out}")
            return names
    raise Invalid(f"has no list of paths in `resources`. {way_out}")


def _named(entries: Any) -> bool:
    return isinstance(entries, list) and bool(entries) and all(isinstance(e, dict) and "name" in e for e in entries)


def _merge(held: Any, patch: Any) -> Any:
    """RFC 7386, except that containers, variables, volumes and the like merge by name."""
    if _named(held) and _named(patch):
        key = next((key for key in ("mountPath", "devicePath") if all(key in each for each in (*held, *patch))), "name")
        changes, names = {each[key]: each for each in patch}, [each[key] for each in held]
        merged = [_merge(each, changes.get(each[key], {})) for each in held]
        merged += [each for each in patch if each[key] not in names]
        for each in (each for each in patch if each[key] not in names and "$patch" in each):
            raise Invalid(f"has a patch that deletes {each[key]}, which matches nothing. Correct it.")
        return [each for each in merged if each.get("$patch") != "delete"]
    if not isinstance(patch, dict):
        return patch
    base = held if isinstance(held, dict) else {}
    merged_fields = base | {key: _merge(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged_fields.items() if patch.get(key, ...) is not None}


def patched(objects: list[Object], patches: Iterable[Patch]) -> list[Object]:
    for patch in patches:
        places = [
            place
            for place, each in enumerate(objects)
            if each["kind"].lower() == patch.kind.lower()
            and patch.name in ("", each["metadata"]["name"])
            and patch.namespace in ("", each["metadata"].get("namespace"))
        ]
        if not places:
            what = " ".join(filter(None, (patch.kind, patch.name)))
            raise Invalid(f"has a patch for {what}, which matches no object. Correct its kind, name or namespace.")
        for place in places:
            held, change = objects[place], patch.change
            objects[place] = (
                _merge(held, {**change, "kind": held["kind"]})
                if isinstance(change, dict)
                else json_patch.apply(held, change)
            )
    return objects


def in_order(objects: Iterable[Object]) -> list[Object]:
    """As written, but what others live in or are made from goes first."""
    return sorted(objects, key=lambda each: each["kind"] not in ("Namespace", "CustomResourceDefinition"))


def images(objects: Iterable[Object]) -> list[str]:
    def containers(value: Any) -> Iterator[Object]:
        for key, entry in value.items() if isinstance(value, dict) else ():
            is_list = key in ("containers", "initContainers") and _named(entry)
            yield from entry if is_list else containers(entry)

    pairs = [(each["kind"], container) for each in objects for container in containers(each.get("spec"))]
    found = [container for _, container in pairs if container.get("image")]
    # An operator's own kinds may list a container only to adjust it.
    for container in (container for kind, container in pairs if kind in _WORKLOADS and not container.get("image")):
        raise Invalid(f"has the container {container['name']} with no image. If a patch names it, it matches none.")
    try:
        return list(dict.fromkeys(kinds.image(each["image"]) for each in found))
    except Invalid as error:
        raise Invalid(f"has an image that {error}") from None


ADDONS = Kind("list", _parse, "raw")
CLOUD_MANIFEST = Kind("path or mapping", lambda value: one(value, "cloud"), "raw")
