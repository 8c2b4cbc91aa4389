"""Failures on a host, with messages for the user."""

from collections.abc import Iterable


class HostError(Exception):
    """A failure whose message is meant for the user. `actions` were taken before it."""

    def __init__(self, message: str = "", actions: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.actions = list(actions)


class NotYet(HostError):
    """A failure that may pass, so `wait_for` tries again."""
