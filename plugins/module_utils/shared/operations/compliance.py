"""What `compliance` reads of a host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict


class SeenPath(TypedDict):
    path: str
    mode: int
    owner: str


class Process(TypedDict):
    # A repeated flag has its values joined by commas.
    flags: Mapping[str, str]
    # The text of its --config.
    config: str


class Wanted(TypedDict):
    programs: Sequence[str]
    patterns: Sequence[str]
    # Of those, only the named flags leave the host.
    flags: Sequence[str]


class Evidence(TypedDict):
    processes: Mapping[str, Process]
    paths: Mapping[str, Sequence[SeenPath]]
    encryption_providers: Sequence[str]
    # Names of objects, by what they show. Only from a master whose API server answers.
    objects: Mapping[str, Any] | None
