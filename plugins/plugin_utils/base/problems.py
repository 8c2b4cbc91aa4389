"""How bad input is reported: every problem at once, each naming its hosts."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class Invalid(ValueError):
    """What is wrong with one value, and the way out. The caller adds the host and the setting."""


@contextmanager
def prefixed(words: str) -> Iterator[None]:
    """Put these words before the message of an Invalid, to say which part of a value it is about."""
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{words} {error}") from None


class Refusal(Exception):
    def __init__(self, *reasons: str) -> None:
        super().__init__("\n".join(reasons))
        self.reasons = reasons


@dataclass(frozen=True)
class Finding:
    host: str | None
    text: str
    fatal: bool = True
    # The one setting that it is about, if there is one. It then stops only the operations that use that setting.
    setting: str = ""


def warning(host: str | None, text: str) -> Finding:
    return Finding(host, text, fatal=False)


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
