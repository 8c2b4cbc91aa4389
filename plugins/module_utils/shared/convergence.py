"""The rules by which a host converges. The plan predicts with the same ones."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n?", re.DOTALL)
DAY = 86400
# With less left, `status` fails.
CRITICAL_DAYS = 30
_LEAST_MARGIN = 45 * DAY


def next_step(active: bool, needs: Iterable[str | None]) -> str | None:
    """The one systemctl verb that meets all needs."""
    if not active:
        return "start"
    wanted = set(needs)
    return next((step for step in ("restart", "reload") if step in wanted), None)


def need_of(need: str | None, *, is_deleted: bool) -> str | None:
    """If a file's folder went with it, the service still has that one mounted, and a reload would not find the new."""
    return "restart" if is_deleted and need else need


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()


def certificate_digests(text: str) -> set[str]:
    """A digest for each certificate, however its lines end."""
    return {digest("".join(block.split())) for block in CERTIFICATE.findall(text)}


def is_renewal_due(seconds_left: float, lifetime: float) -> bool:
    """In the last fifth of its life. A short-lived one goes earlier, to stay clear of the critical days."""
    return seconds_left < max(lifetime / 5, min(lifetime / 2, _LEAST_MARGIN))
