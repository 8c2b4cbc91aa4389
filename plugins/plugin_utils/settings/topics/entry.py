"""What is known of one setting."""

from dataclasses import dataclass, field
from typing import Any

from ...formats.values import Kind


@dataclass(frozen=True)
class Entry:
    kind: Kind
    default: Any
    about: str
    # What an absent value means, where the default is not a plain value.
    otherwise: str
    per_host: bool
    secret: bool


def setting(
    kind: Kind, default: Any, about: str, *, otherwise: str = "", per_host: bool = False, secret: bool = False
) -> Any:
    entry = Entry(kind, default, about, otherwise, per_host, secret)
    return field(
        default_factory=lambda: None if default is None else kind.parse(default),
        metadata={"entry": entry},
        repr=not secret,
    )
