"""kubeadm's own patches for the static pods."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...module_utils.shared import layout
from ..base.files import File, to_json
from ..base.problems import Invalid, prefixed
from . import go_types, json_patch, kubeadm_fields, values

_SUFFIX = "-custom"
_TEXTS = ("labels", "annotations", "command", "args", "value")
_KUBEADMS = {
    **dict.fromkeys(("", "/spec", "/spec/containers", "/spec/containers/0"), "container"),
    **dict.fromkeys(("/spec/containers/0/command", "/spec/containers/0/command/0"), "command"),
    "/spec/containers/0/volumeMounts": "list of volumeMounts",
    "/spec/volumes": "list of volumes",
}


class PodPatch(NamedTuple):
    target: str
    type: str
    patch: Any


def _choice(entry: dict[str, Any], key: str, *choices: str) -> str:
    with prefixed(f"has the {key} {entry[key]}, which"):
        return str(values.one_of(*choices).parse(entry[key]))


def _entry(value: Any) -> PodPatch:
    entry = values.record(value, ("target", "patch"), ("type",))
    if str(entry["target"]).strip().lower() == "kubeletconfiguration":
        raise Invalid("has a patch for the kubelet, which is no static pod. Give its fields in slipway_kubelet_config.")
    target = _choice(entry, "target", *layout.STATIC_PODS)
    body = values.documents(entry["patch"])
    entry.setdefault("type", "json" if any(isinstance(item, dict) and "op" in item for item in body) else "strategic")
    style = _choice(entry, "type", "strategic", "merge", "json")
    if style == "json":
        return _checked(PodPatch(target, style, list(map(_operation_with_text, json_patch.operations(body)))))
    if len(body) != 1 or not isinstance(body[0], dict) or set(body[0]) - {"apiVersion", "kind", "metadata", "spec"}:
        raise Invalid(f"has a patch for {target} that is not one part of a Pod, such as {{spec: {{priority: 1}}}}.")
    for container in kubeadm_fields.at(body[0], "spec.containers") or ():
        name = kubeadm_fields.at(container, "name")
        if name != target and not kubeadm_fields.at(container, "image"):
            raise Invalid(f"has a patch for the container {name}, which matches none. Name it {target}.")
    return _checked(PodPatch(target, style, _with_text(body[0])))


def _with_text(value: Any, key: str = "") -> Any:
    """kubeadm refuses a number or a switch where a Pod has text, and only on the host."""
    if key in ("limits", "requests"):
        go_types.require_quantities(value, key)
    if isinstance(value, list):
        return [_with_text(entry, key) for entry in value]
    if isinstance(value, dict):
        return {name: _with_text(entry, key if key in _TEXTS[:2] else name) for name, entry in value.items()}
    return values.flag_value(value) if key in _TEXTS and isinstance(value, (int, float)) else value


def _operation_with_text(operation: json_patch.Operation) -> json_patch.Operation:
    if "value" not in operation:
        return operation
    *_, parent, last = f"/{operation['path']}".split("/")
    return operation | {"value": _with_text(operation["value"], parent if parent in _TEXTS else last)}


def _checked(patch: PodPatch) -> PodPatch:
    if lost := _replaced(patch):
        raise Invalid(
            f"has a patch that replaces the whole {lost} of {patch.target}, which kubeadm makes. To add a flag, use"
            " extraArgs in slipway_kubeadm_patches; to add to a list, a strategic patch or the operation add at its /-."
        )
    return patch


def _replaced(patch: PodPatch) -> str | None:
    """The first of kubeadm's parts of the pod that the patch would replace as a whole."""
    if patch.type == "json":
        changed = [op["path"] for op in patch.patch if op["op"] != "test"]
        changed += [op["from"] for op in patch.patch if op["op"] == "move"]
        return next((_KUBEADMS[path] for path in changed if path in _KUBEADMS), None)
    spec = patch.patch.get("spec", {})
    own = _container(patch)
    if not isinstance(spec, dict) or "$patch" in spec or "$patch" in own:
        return "container"
    for name, holder in (("containers", spec), ("volumes", spec), ("volumeMounts", own)):
        if name in holder:
            entries = holder[name]
            if patch.type == "merge" or not isinstance(entries, list) or {"$patch": "replace"} in entries:
                return f"list of {name}"
    return "command" if "command" in own else None


def _container(patch: PodPatch) -> dict[str, Any]:
    containers = kubeadm_fields.at(patch.patch, "spec.containers")
    listed = containers if isinstance(containers, list) else ()
    return next((entry for entry in listed if kubeadm_fields.at(entry, "name") == patch.target), {})


def additions(patch: PodPatch, name: str) -> list[Any]:
    """What the patch adds to the pod's `volumes`, or to its container's `command`, `args` or `volumeMounts`."""
    if patch.type != "json":
        given = kubeadm_fields.at(patch.patch, "spec.volumes") if name == "volumes" else _container(patch).get(name)
        return given if isinstance(given, list) else []
    path = re.compile(rf"/spec/{'' if name == 'volumes' else 'containers/0/'}{name}(/(-|[0-9]+))?")
    given = [op["value"] for op in patch.patch if op["op"] in ("add", "replace") and path.fullmatch(op["path"])]
    return [entry for value in given for entry in (value if isinstance(value, list) else [value])]


def files(patches: Sequence[PodPatch]) -> list[File]:
    """kubeadm goes by the order of names, in which these come before Slipway's own."""
    return [
        File(f"{layout.PATCHES_DIR}/{pod}{_SUFFIX}{index:03}+{patch.type}.json", to_json(patch.patch), needs=pod)
        for pod in layout.STATIC_PODS
        for index, patch in enumerate(patch for patch in patches if patch.target == pod)
    ]


def target_of(path: str) -> str | None:
    return next((pod for pod in layout.STATIC_PODS if path.startswith(f"{layout.PATCHES_DIR}/{pod}{_SUFFIX}")), None)


PATCHES = values.Kind("list", lambda value: tuple(map(_entry, values.documents(value))), "raw")
