"""The places in an object where Kubernetes takes only text, which YAML may have read as a number or a switch."""

from typing import Any

from ...module_utils.shared.k8s import Object
from ..base.problems import Invalid
from ..base.yaml_text import Unquoted
from . import api_kinds, go_types, values

# Lists and mappings of text.
_OF_TEXTS = (
    *("labels", "annotations", "matchLabels", "nodeSelector", "selector", "values", "args", "command"),
    *("data", "stringData", "parameters", "volumeAttributes"),
)
_NAMES = ("name", "namespace")
_WITH_TEXT_VALUE = ("env", "tolerations", "httpHeaders", "options", "sysctls")


def typed(obj: Object) -> Object:
    """Such text stays as it was written. A custom resource's fields, but for its metadata, may be anything."""
    has_known_fields = api_kinds.is_built_in(obj) and obj["kind"] != "CustomResourceDefinition"
    return {key: _typed(entry, "", key, has_known_fields or key == "metadata") for key, entry in obj.items()}


def _typed(value: Any, parent: str, key: str, is_known: bool) -> Any:
    if is_known and parent == "resources" and key in ("limits", "requests"):
        go_types.require_quantities(value, key)
    if isinstance(value, dict):
        return {name: _typed(entry, key, name, is_known) for name, entry in value.items()}
    if isinstance(value, list):
        return [_typed(entry, key, key, is_known) for entry in value]
    if value is None or isinstance(value, str):
        return value
    is_text = is_known and (parent in _OF_TEXTS or key in _NAMES or (key == "value" and parent in _WITH_TEXT_VALUE))
    if isinstance(value, Unquoted):
        return value.text if is_text else value.meaning
    if is_text and isinstance(value, float):
        raise Invalid(f"has a number for {key} in {parent}, which loses zeros: 1.30 becomes 1.3. Put it in quotes.")
    return values.flag_value(value) if is_text else value
