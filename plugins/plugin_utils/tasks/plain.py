"""The boundary at which Ansible's values become Python's own."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from ansible.module_utils.common.text.converters import to_text


def plain(value: Any) -> Any:
    """Built-in types alone. Ansible's own carry tags, or are still encrypted."""
    if isinstance(value, Mapping):
        return {plain(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(entry) for entry in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, date):
        return (datetime if isinstance(value, datetime) else date).fromisoformat(value.isoformat())
    return "".join(to_text(value, nonstring="simplerepr"))
