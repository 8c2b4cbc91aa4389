"""The rules by which a host converges. The plan predicts with the same ones."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable


def next_step(active: bool, needs: Iterable[str | None]) -> str | None:
    """The one systemctl verb that meets all needs."""
    if not active:
        return "start"
    wanted = set(needs)
    return next((step for step in ("restart", "reload") if step in wanted), None)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()
