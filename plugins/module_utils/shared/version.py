"""The one reading of a version number."""

from __future__ import annotations

import re
from typing import NamedTuple


class Version(NamedTuple):
    major: int
    minor: int
    patch: int = 0

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    @classmethod
    def find(cls, text: str) -> Version | None:
        """The first version in a tag, a kernel's release or a command's output, whatever stands around it."""
        match = re.search(r"([0-9]+)\.([0-9]+)(?:\.([0-9]+))?", text)
        return cls(*map(int, match.groups("0"))) if match else None

    @classmethod
    def of(cls, text: str) -> Version:
        """The version in text that is known to hold one. Any other text counts as older than all."""
        return cls.find(text) or cls(0, 0)
