"""One copy of each value that many hosts have alike, as `sys.intern` keeps one of each string."""

import pickle
from typing import Any, TypeVar

Value = TypeVar("Value")


class Interner:
    """Nobody may change a value that it has returned."""

    def __init__(self) -> None:
        # Many values have no hash, and 1 equals True.
        self._by_content: dict[bytes, Any] = {}

    def __call__(self, value: Value) -> Value:
        kept: Value = self._by_content.setdefault(pickle.dumps(value), value)
        return kept
