"""When a certificate is renewed, by a playbook and by a timer alike."""

from __future__ import annotations

DAY = 86400
# With less left, `status` fails.
CRITICAL_DAYS = 30
_LEAST_MARGIN = 45 * DAY


def is_due(seconds_left: float, lifetime: float) -> bool:
    """In the last fifth of its life. A short-lived one goes earlier, to stay clear of the critical days."""
    return seconds_left < max(lifetime / 5, min(lifetime / 2, _LEAST_MARGIN))
