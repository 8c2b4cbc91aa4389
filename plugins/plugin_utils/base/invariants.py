"""What the code's own order guarantees. `python -O` would drop an `assert`, so Ansible's sanity tests forbid it."""

from typing import TypeVar

Value = TypeVar("Value")


def present(value: Value | None) -> Value:
    """For a value that an earlier step has made, or that a refusal has made sure of."""
    if value is None:
        raise AssertionError("A value is missing that an earlier step should have given. This is a bug in Slipway.")
    return value
