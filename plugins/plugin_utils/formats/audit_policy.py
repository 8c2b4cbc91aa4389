"""An audit policy of the user's own. The API server exits on a wrong one, or passes over a misspelt field."""

import re
from collections.abc import Iterable
from typing import Any

from ..base.problems import Invalid, did_you_mean
from . import values

_VERSION = "audit.k8s.io/v1"
_LEVELS = ("None", "Metadata", "Request", "RequestResponse")
_STAGES = ("RequestReceived", "ResponseStarted", "ResponseComplete", "Panic")
_OMITTED = {"omitStages": list, "omitManagedFields": bool}
_POLICY = {"apiVersion": str, "kind": str, "metadata": dict, "rules": object, **_OMITTED}
_RULE = {"level": str, "resources": object, **_OMITTED}
_RULE |= dict.fromkeys(("users", "userGroups", "verbs", "namespaces", "nonResourceURLs"), list)
_RESOURCES = {"group": str, "resources": list, "resourceNames": list}
_TYPES = {str: "text", bool: "true or false", dict: "a mapping", list: "a list of text"}


def _parse(value: Any) -> bool | dict[str, Any]:
    if not isinstance(value, dict) and ":" not in str(value):
        return values.boolean(value)
    policy = values.mapping(value)
    if policy.get("kind", "Policy") != "Policy" or not policy.get("rules"):
        raise Invalid("must be true, false, or an audit Policy with rules.")
    policy = {"apiVersion": _VERSION, "kind": "Policy", **policy}
    if complaint := next(iter(_complaints(policy)), ""):
        raise Invalid(complaint)
    return policy


def _complaints(policy: dict[str, Any]) -> Iterable[str]:
    """Only the first complaint counts: each takes it that all before has the right shape."""
    if policy["apiVersion"] != _VERSION:
        yield f"is written in {policy['apiVersion']}, which Kubernetes does not read. Write {_VERSION}."
    yield from _shape([policy], _POLICY, "")
    yield from _shape(policy["rules"], _RULE, "rules")
    for number, rule in enumerate(policy["rules"], 1):
        where = f"in rule {number}"
        level = rule.get("level")
        if level not in _LEVELS:
            hint = did_you_mean(str(level).title(), _LEVELS)
            given = f"the level {level}" if level else "no level"
            yield f"has {given} {where}.{hint} The levels are {', '.join(_LEVELS)}."
        yield from _shape(rule.get("resources") or [], _RESOURCES, f"the resources {where}")
        for entry in rule.get("resources") or ():
            if entry.get("resourceNames") and not entry.get("resources"):
                yield f"has resourceNames with no resources {where}. Name those too."
            if not re.fullmatch(r"\*?|[a-z0-9]([-a-z0-9.]*[a-z0-9])?", entry.get("group") or ""):
                yield f"has the group {entry['group']} {where}. Give an API group with no version."
        urls = rule.get("nonResourceURLs") or ()
        if urls and (rule.get("resources") or rule.get("namespaces")):
            yield f"has nonResourceURLs beside resources or namespaces {where}. Make it two rules."
        if wrong := [url for url in urls if not re.fullmatch(r"\*|/[^*]*\*?", url)]:
            yield f"has the nonResourceURL {wrong[0]} {where}. Start it with a slash, and put a * only at its end."
    for part in (policy, *policy["rules"]):
        if unknown := [stage for stage in part.get("omitStages") or () if stage not in _STAGES]:
            yield f"omits the stage {unknown[0]}. The stages are {', '.join(_STAGES)}."


def _shape(entries: Any, fields: dict[str, Any], name: str) -> Iterable[str]:
    where = f" in {name}" if name else ""
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        yield f"has {name} that are not a list of mappings."
    for key, value in (pair for entry in entries for pair in entry.items() if pair[1] is not None):
        if key not in fields:
            yield f"has the field {key}{where}, which the API server does not know.{did_you_mean(str(key), fields)}"
        elif not isinstance(value, fields[key]) or (fields[key] is list and not all(isinstance(e, str) for e in value)):
            yield f"has {key}{where}, which must be {_TYPES[fields[key]]}."


POLICY = values.Kind("true \\| false \\| mapping", _parse, "raw")
