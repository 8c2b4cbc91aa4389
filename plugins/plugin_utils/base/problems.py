"""How bad input is reported: every problem at once, each naming its hosts."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace


class Invalid(ValueError):
    """What is wrong with one value, and the way out. The caller adds the host and the setting."""


class Refusal(Exception):
    def __init__(self, *reasons: str) -> None:
        super().__init__("\n".join(reasons))
        self.reasons = reasons


@dataclass(frozen=True)
class Finding:
    host: str | None
    text: str
    fatal: bool = True
    # An earlier release took this input, so a cluster may run on it.
    is_objection: bool = False


def warning(host: str | None, text: str) -> Finding:
    return Finding(host, text, fatal=False)


def objection(host: str | None, text: str) -> Finding:
    return Finding(host, text, is_objection=True)


def waived(findings: Iterable[Finding]) -> list[Finding]:
    """For the operations that rescue a cluster as it is."""
    return [replace(finding, fatal=False) if finding.is_objection else finding for finding in findings]


_objections: ContextVar[list[str]] = ContextVar("objections")


def object_to(text: str) -> None:
    """In place of `Invalid`, where an earlier release took the value. The parser then goes on as that one did."""
    _objections.get([]).append(text)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Gather what parsers object to. Outside it that is dropped, as when a later task reads a setting again."""
    noted: list[str] = []
    token = _objections.set(noted)
    try:
        yield noted
    finally:
        _objections.reset(token)


def sentences(findings: Iterable[Finding], *, fatal: bool) -> list[str]:
    """One line for each distinct text, however many hosts share it."""
    hosts_by_text: dict[str, dict[str, None]] = {}
    for finding in findings:
        if finding.fatal == fatal:
            hosts_by_text.setdefault(finding.text, {}).update({finding.host: None} if finding.host else {})
    return [f"{some(hosts)}: {text}" if hosts else text for text, hosts in hosts_by_text.items()]


def refuse_if_any(findings: Iterable[Finding]) -> None:
    if reasons := sentences(findings, fatal=True):
        count = "1 problem" if len(reasons) == 1 else f"{len(reasons)} problems"
        raise Refusal(f"Nothing was changed. Slipway found {count}:", *(f"- {reason}" for reason in reasons))


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    close = difflib.get_close_matches(word[:200], list(choices), n=1, cutoff=cutoff)
    return f" Did you mean {close[0]}?" if close else ""
