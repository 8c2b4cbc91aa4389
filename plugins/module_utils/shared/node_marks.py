"""A node's labels and taints. An annotation lists those that Slipway set, so that all others are left alone."""

from __future__ import annotations

import json

from .calls import Marks
from .k8s import Object

_OWNED = "slipway.kubernetes/owned"


def patch_for(node: Object, marks: Marks) -> Object | None:
    """The merge patch that gives `node` these marks, or None if it has them. The plan predicts with it too."""
    metadata = node["metadata"]
    labels = marks["labels"]
    taints = marks["taints"]
    old_labels = metadata.get("labels", {})
    old_taints = node["spec"].get("taints", [])
    old_note = metadata.get("annotations", {}).get(_OWNED)
    owned = json.loads(old_note or "{}")
    note = json.dumps({"labels": sorted(labels), "taints": sorted(map(_key, taints))})

    label_changes: dict[str, str | None] = {key: None for key in owned.get("labels", []) if key in old_labels}
    label_changes = {key: value for key, value in {**label_changes, **labels}.items() if old_labels.get(key) != value}
    managed = {*owned.get("taints", []), *map(_key, taints)}
    new_taints = [taint for taint in old_taints if _key(taint) not in managed] + taints
    if not label_changes and note == old_note and set(map(_pair, new_taints)) == set(map(_pair, old_taints)):
        return None
    # The list of taints is replaced whole, so the version guards against losing one that arrived meanwhile.
    changes = {
        "resourceVersion": metadata.get("resourceVersion"),
        "labels": label_changes,
        "annotations": {_OWNED: note},
    }
    return {"metadata": changes, "spec": {"taints": new_taints}}


def essentials(node: Object) -> Object:
    """The parts of a Node that `patch_for` reads."""
    annotations = {key: value for key, value in node["metadata"].get("annotations", {}).items() if key == _OWNED}
    return {
        "metadata": {"labels": node["metadata"].get("labels", {}), "annotations": annotations},
        "spec": node["spec"],
    }


def _key(taint: dict[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _pair(taint: dict[str, str]) -> tuple[str, str]:
    return _key(taint), taint.get("value", "")
