"""Merging a partial object as `kubectl patch` does. New entries of a list go last, where kubectl puts them first."""

import re
from collections import defaultdict
from typing import Any

from ...module_utils.shared.k8s import Object
from ..base.problems import Invalid
from . import api_kinds

_DIRECTIVE = re.compile(r"\$(patch|retainKeys|setElementOrder/|deleteFromPrimitiveList/)")
_REPLACE = {"$patch": "replace"}
# The lists that Kubernetes merges, each with the field by which it tells their entries apart.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "ephemeralContainers", "env", "volumes"), "name"),
    **dict.fromkeys(("imagePullSecrets", "resourceClaims", "schedulingGates", "secrets"), "name"),
    **dict.fromkeys(("webhooks", "matchConditions", "variables", "drivers"), "name"),
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
    "ownerReferences": "uid",
}


class Merge:
    def __init__(self, target: Object, patch: Object) -> None:
        self._kind = target["kind"]
        self._is_built_in = api_kinds.is_built_in(target)
        # The paths of the lists that have lost an entry, although the patch does not ask for that in so many words.
        self.shortened: list[str] = []
        self.result: Object = self._merged(target, patch, ())

    def _merged(self, old: Any, patch: Any, path: tuple[str, ...]) -> Any:
        if isinstance(patch, list):
            return self._list(old if isinstance(old, list) else [], patch, path)
        if not isinstance(patch, dict):
            return patch
        if directives := [key for key in patch if _DIRECTIVE.match(key)]:
            raise Invalid(f"has {directives[0]} in {_spelt(path)}, where Slipway takes none. Use null, or operations.")
        base = old if isinstance(old, dict) else {}
        fields = base | {key: self._merged(base.get(key), value, (*path, key)) for key, value in patch.items()}
        return {key: value for key, value in fields.items() if patch.get(key, ...) is not None}

    def _list(self, old: list[Any], patch: list[Any], path: tuple[str, ...]) -> list[Any]:
        if _REPLACE in patch:
            return [self._merged(None, entry, path) for entry in patch if entry != _REPLACE]
        if path[-2:] == ("metadata", "finalizers"):
            return [*old, *(entry for entry in patch if entry not in old)]
        if key := self._merge_key(path):
            return self._by_key(old, patch, path, key)
        if _are_named(old) and _are_named(patch):
            return self._by_name(old, patch, path)
        if patch and any(entry not in patch for entry in old):
            self.shortened.append(_spelt(path))
        return [self._merged(None, entry, path) for entry in patch]

    def _merge_key(self, path: tuple[str, ...]) -> str | None:
        if not self._is_built_in or self._kind == "CustomResourceDefinition":
            return None
        if path[-1] == "ports" and self._kind == "Service":
            return "port"
        if path[-1] == "ports" and path[-2:-1] in (("containers",), ("initContainers",)):
            return "containerPort"
        return _MERGE_KEYS.get(path[-1])

    def _by_name(self, old: list[Object], patch: list[Object], path: tuple[str, ...]) -> list[Object]:
        """kubectl has no strategy for a custom resource, and replaces a built-in kind's list that has no merge key."""
        key = _MERGE_KEYS.get(path[-1], "name")
        merged = self._by_key(old, patch, path, key)
        is_explicit = any("$patch" in entry for entry in patch)
        if self._is_built_in and not is_explicit and any(entry not in patch for entry in merged):
            raise Invalid(
                f"has a list for {_spelt(path)}, which kubectl would replace and not merge. Give the whole list with"
                " the entry {$patch: replace}, or use operations."
            )
        return merged

    def _by_key(self, old: list[Object], patch: list[Any], path: tuple[str, ...], key: str) -> list[Object]:
        entries = dict(enumerate(old))
        # So that a long list is not searched for each of its entries.
        by_mark: dict[str, set[int]] = defaultdict(set)
        for place, entry in entries.items():
            for mark in _marks(entry, key):
                by_mark[mark].add(place)
        for new_place, change in enumerate(patch, len(old)):
            if not _marks(change, key):
                raise Invalid(f"has an entry with no {key} in {_spelt(path)}. Add that, to say which entry is meant.")
            near = {
                place: entries[place] for mark in _marks(change, key) for place in by_mark[mark] if place in entries
            }
            [place] = _places(near, change, key, path) or [new_place]
            if change.get("$patch") == "delete":
                if entries.pop(place, None) is None:
                    raise Invalid(f"deletes {change.get(key, change.get('name'))}, which matches nothing. Correct it.")
                continue
            if place == new_place and self._is_built_in and key not in change:
                raise Invalid(f"has {change['name']} in {_spelt(path)}, which matches nothing. Add its {key}.")
            entries[place] = self._merged(entries.get(place), change, path)
            for mark in _marks(change, key):
                by_mark[mark].add(place)
        return list(entries.values())


def _marks(entry: Any, key: str) -> list[str]:
    return [f"{field}={entry[field]}" for field in (key, "name") if isinstance(entry, dict) and field in entry]


def _places(entries: dict[int, Object], change: Object, key: str, path: tuple[str, ...]) -> list[int]:
    """A name may stand in for the key. A port's name comes first, since no two ports can share one."""

    def matching(*fields: str) -> list[int]:
        wanted = {field: change[field] for field in fields if field in change}
        full = {place: {"protocol": "TCP"} | entry for place, entry in entries.items()}
        return [place for place, entry in full.items() if all(entry.get(field) == wanted[field] for field in wanted)]

    is_named = key not in change or (path[-1] == "ports" and "name" in change and matching("name"))
    places = matching("name") if is_named else matching(key, "protocol", "whenUnsatisfiable")
    if not places and not is_named and matching(key) and "$patch" not in change:
        raise Invalid(
            f"has a second {key} {change[key]} in {_spelt(path)}, which kubectl would take for the first. Use"
            " operations."
        )
    if len(places) > 1:
        raise Invalid(f"has an entry that matches {len(places)} of {_spelt(path)}. Use operations.")
    return places


def _are_named(entries: list[Any]) -> bool:
    return bool(entries) and all(isinstance(entry, dict) and "name" in entry for entry in entries)


def _spelt(path: tuple[str, ...]) -> str:
    return ".".join(path) or "the object"
