"""The releases on the way of an upgrade, as a user lists them."""

import re
from typing import Any

from ...module_utils.shared.version import Version
from ..base.problems import prefixed
from . import kinds, sources, values

_LIKE_A_VERSION = re.compile(r"[vV]?[0-9.]+")


def _entry(value: Any) -> Version | str:
    """A version, or a bundle's location."""
    if _LIKE_A_VERSION.fullmatch(str(value).strip()):
        with prefixed(f"holds {value}, which"):
            return kinds.kubernetes_version(value)
    with prefixed("holds a bundle that"):
        return str(sources.LOCATION.parse(value))


def _entries(value: Any) -> tuple[Version | str, ...]:
    """A path may hold spaces, so in an entry with a slash only a comma separates."""
    listed = value if isinstance(value, (list, tuple)) else [value]
    words: list[Any] = []
    for entry in (entry for entry in listed if entry is not None):
        is_path = isinstance(entry, str) and "/" in entry
        words += [word.strip(" []'\"\n") for word in entry.split(",")] if is_path else values.items(entry)
    return tuple(_entry(word) for word in words if word != "")


VIA = values.Kind("list", _entries)
