"""kubeadm's own patches for the static pods."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ...module_utils.shared import layout
from ..base.files import File, to_json
from ..base.problems import Invalid
from . import json_patch, kubeadm_fields, values
from .values import Kind

_SUFFIX = "-custom"


class PodPatch(NamedTuple):
    target: str
    type: str
    patch: Any


def _choice(entry: dict[str, Any], key: str, *choices: str) -> str:
    try:
        return str(values.one_of(*choices).parse(entry[key]))
    except Invalid as error:
        raise Invalid(f"has the {key} {entry[key]}, which {error}") from None


def _entry(value: Any) -> PodPatch:
    entry = values.record(value, ("target", "patch"), ("type",))
    target, body = _choice(entry, "target", *layout.STATIC_PODS), values.documents(entry["patch"])
    entry.setdefault("type", "json" if any(isinstance(item, dict) and "op" in item for item in body) else "strategic")
    style = _choice(entry, "type", "strategic", "merge", "json")
    if style == "json":
        return PodPatch(target, style, json_patch.operations(body))
    if len(body) != 1 or not isinstance(body[0], dict) or set(body[0]) - {"apiVersion", "kind", "metadata", "spec"}:
        raise Invalid(f"has a patch for {target} that is not one part of a Pod, such as {{spec: {{priority: 1}}}}.")
    for container in kubeadm_fields.at(body[0], "spec.containers") or ():
        name = kubeadm_fields.at(container, "name")
        if name != target and not kubeadm_fields.at(container, "image"):
            raise Invalid(f"has a patch for the container {name}, which matches none. Name it {target}.")
    return PodPatch(target, style, body[0])


def files(patches: Iterable[PodPatch]) -> list[File]:
    """kubeadm goes by the order of names, in which these come before Slipway's own."""
    listed = list(patches)
    return [
        File(f"{layout.PATCHES_DIR}/{pod}{_SUFFIX}{index:03}+{patch.type}.json", to_json(patch.patch), needs=pod)
        for pod in layout.STATIC_PODS
        for index, patch in enumerate(patch for patch in listed if patch.target == pod)
    ]


def target_of(path: str) -> str | None:
    return next((pod for pod in layout.STATIC_PODS if path.startswith(f"{layout.PATCHES_DIR}/{pod}{_SUFFIX}")), None)


PATCHES = Kind("list", lambda value: tuple(map(_entry, values.documents(value))), "raw")
