"""Patches for kubeadm's documents. In a merge patch (RFC 7386), arguments and volumes merge by name and SANs append."""

from typing import Any

from ..base.problems import Invalid, did_you_mean
from . import component_fields, json_patch, kinds, kubeadm_fields, values

Document = dict[str, Any]
API_VERSIONS = {
    "InitConfiguration": "kubeadm.k8s.io/v1beta4",
    "ClusterConfiguration": "kubeadm.k8s.io/v1beta4",
    "JoinConfiguration": "kubeadm.k8s.io/v1beta4",
    "KubeletConfiguration": "kubelet.config.k8s.io/v1beta1",
    "KubeProxyConfiguration": "kubeproxy.config.k8s.io/v1alpha1",
}
_ARGUMENT_LISTS = ("extraArgs", "kubeletExtraArgs")
_SAN_LISTS = ("certSANs", "serverCertSANs", "peerCertSANs")
_SECTIONS = (
    *("apiServer", "controllerManager", "scheduler", "etcd", "nodeRegistration"),
    *("authentication", "authentication.x509", "ipvs"),
)


def merge(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif key in _ARGUMENT_LISTS:
            merged[key] = _merge_arguments(merged.get(key, []), value)
        elif key in _SAN_LISTS:
            merged[key] = list(dict.fromkeys([*merged.get(key, []), *kinds.SANS.parse(value)]))
        elif key == "extraEnvs" and isinstance(value, list):
            merged[key] = list(map(with_text_value, value))
        elif key == "extraVolumes":
            if not isinstance(value, list) or not all(
                isinstance(volume, dict) and isinstance(volume.get("name"), str) for volume in value
            ):
                raise Invalid("has extraVolumes that are not a list of mappings, each with a name.")
            merged[key] = list({volume["name"]: volume for volume in [*merged.get(key, []), *value]}.values())
        else:
            merged[key] = merge(merged.get(key), value)
    return merged


def with_text_value(variable: Any) -> Any:
    is_bare = isinstance(variable, dict) and isinstance(variable.get("value"), (int, float))
    return variable | {"value": values.flag_value(variable["value"])} if is_bare else variable


def _merge_arguments(current: list[dict[str, str]], patch: Any) -> list[dict[str, str]]:
    """The patch's entries replace all of the same name. It may repeat a name; a null value deletes it."""
    entries = [{"name": name, "value": value} for name, value in patch.items()] if isinstance(patch, dict) else patch
    if not isinstance(entries, list) or not all(isinstance(e, dict) and set(e) == {"name", "value"} for e in entries):
        raise Invalid("has arguments that are neither a mapping nor a list of {name, value}.")
    given = [(kinds.flag_name(entry["name"]), entry["value"]) for entry in entries]
    by_name = dict(given)
    kinds.refuse_lost_zeros(by_name)
    kept = [entry for entry in current if entry["name"] not in by_name]
    return kept + [{"name": name, "value": values.flag_value(value)} for name, value in given if value is not None]


def _touches(patch: Any, path: list[str]) -> bool:
    if not path or not isinstance(patch, dict):
        return True
    return path[0] in patch and _touches(patch[path[0]], path[1:])


def _unquoted(value: Any) -> Any:
    """In a field that has no known type, a quoted true or false is a switch."""
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def body_of(value: Any) -> Document:
    body = {key: _unquoted(entry) for key, entry in values.mapping(value).items() if key not in ("kind", "apiVersion")}
    body = component_fields.typed(body)
    for section in _SECTIONS:
        if not isinstance(kubeadm_fields.at(body, section), (dict, type(None))):
            raise Invalid(f"has a plain value for {section}, which must be a mapping, such as {{name: value}}.")
    merge({}, body)
    return body


def fields(value: Any) -> Document:
    """The body of a merge patch."""
    body = body_of(value)
    for path, setting in kubeadm_fields.RESERVED.items():
        if _touches(body, path.split(".")):
            raise kubeadm_fields.refusal(path, setting)
    return body


def kind_of(document: Document) -> str:
    given = str(document.get("kind")).strip()
    kind = next((name for name in API_VERSIONS if name.lower() == given.lower()), None)
    if kind is None:
        raise Invalid(
            f"has a patch of kind {document.get('kind')!r}, which matches no document."
            f"{did_you_mean(given, API_VERSIONS)} The kinds are {', '.join(API_VERSIONS)}."
        )
    if document.get("apiVersion", API_VERSIONS[kind]) != API_VERSIONS[kind]:
        raise Invalid(f"has a {kind} of {document['apiVersion']}. Write {API_VERSIONS[kind]}, or leave apiVersion out.")
    kubeadm_fields.refuse_misspelt(kind, document)
    return kind


def parse(value: Any) -> tuple[tuple[str, Document], ...]:
    return tuple((kind_of(patch), fields(patch)) for patch in map(values.mapping, values.documents(value)))


def parse_json6902(value: Any) -> tuple[tuple[str, list[json_patch.Operation]], ...]:
    """kind's `group` and `version` are taken too, and must match."""
    parsed = []
    for given in values.documents(value):
        entry = values.record(given, ("kind", "patch"), ("group", "version", "apiVersion"))
        group, _, version = API_VERSIONS[kind_of({"kind": entry["kind"]})].partition("/")
        named = entry.get("apiVersion", f"{entry.get('group', group)}/{entry.get('version', version)}")
        kind = kind_of({"kind": entry["kind"], "apiVersion": named})
        parsed.append((kind, json_patch.operations(entry["patch"])))
    return tuple(parsed)


def apply(document: Document, patch: Document | list[json_patch.Operation]) -> Document:
    if isinstance(patch, dict):
        return dict(merge(document, patch))
    patched = json_patch.apply(document, patch)
    head = {key: document[key] for key in ("apiVersion", "kind")}
    if any(kubeadm_fields.at(patched, key) != value for key, value in head.items()):
        raise Invalid("changes a document's kind or apiVersion. Leave them as they are.")
    for path, setting in kubeadm_fields.RESERVED.items():
        if kubeadm_fields.at(patched, path) != kubeadm_fields.at(document, path):
            raise kubeadm_fields.refusal(path, setting)
    kind_of(patched)
    return dict(merge(head, body_of(patched)))


def difference(old: Document, new: Document) -> Document:
    """The plain merge patch that turns `old` into `new`."""
    changed = {
        key: difference(old[key], value) if isinstance(value, dict) and isinstance(old.get(key), dict) else value
        for key, value in new.items()
        if old.get(key) != value
    }
    return dict.fromkeys(key for key in old if key not in new) | changed


PATCHES = values.Kind("list", parse, "raw")
JSON6902 = values.Kind("list", parse_json6902, "raw")
FIELDS = values.Kind("mapping", fields, "raw")
