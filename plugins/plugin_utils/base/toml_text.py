"""TOML for the container runtimes. A runtime restarts for what its file says, and not for how that is spelt."""

import functools
import json
import sys
from collections.abc import Mapping
from typing import Any

from ...module_utils.shared.state import HostState
from . import libraries
from .files import NOTICE, File, fingerprint
from .problems import Invalid, Refusal

_READER = "tomllib" if sys.version_info >= (3, 11) else "tomli"


def to_toml(table: Mapping[str, Any]) -> str:
    # TOML has only text for keys, which YAML may have read as numbers.
    return _json_as_toml(json.dumps(table, default=str))


@functools.lru_cache(maxsize=64)
def _json_as_toml(text: str) -> str:
    try:
        return NOTICE + str(libraries.load("tomli_w").dumps(json.loads(text)))
    except Invalid as error:
        raise Refusal(f"The container runtime's configuration {error}") from None


def from_toml(text: str) -> dict[str, Any]:
    reader = libraries.load(_READER)
    try:
        return dict(reader.loads(text))
    except ValueError as error:
        raise Invalid(f"is not valid TOML: {error}.") from None


@functools.lru_cache(maxsize=64)
def meaning(text: str) -> str:
    """A fingerprint of what the text says. Empty if it is no TOML. Most hosts have the same text."""
    try:
        return fingerprint(from_toml(text))
    except ValueError:
        return ""


def is_held(path: str, text: str, state: HostState) -> bool:
    """Whether the host's file says the same as this text."""
    current = state.files.get(path)
    if current is None:
        return False
    return meaning(text) == (current.get("meaning") or meaning(current["content"] or ""))


def read_at_start(path: str, table: Mapping[str, Any], state: HostState, mode: int = 0o644) -> File:
    """A file that its service reads only as it starts."""
    text = to_toml(table)
    return File(path, text, mode, needs=None if is_held(path, text, state) else "restart")
