"""A task's result: its changes, its failure, or lines for a person to read."""

from collections.abc import Iterable
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ..base.changes import Change
from . import private_api

Result = dict[str, Any]


def of_changes(changes: Iterable[Change], diff: bool) -> Result:
    """The result for these changes, with what --diff shows of them."""
    listed = list(changes)
    result: Result = {"changed": bool(listed), "actions": [str(change) for change in listed]}
    if diff:
        texts = [
            {"before_header": edit.subject, "after_header": edit.subject, "before": edit.before, "after": edit.after}
            for edit in listed
            # A blank host gets some 2,000 lines.
            if edit.after is not None and (edit.before or Display().verbosity)
        ]
        lines = "".join(f"{change.words}{f' ({change.reason})' if change.reason else ''}\n" for change in listed)
        result["diff"] = [*texts, {"prepared": lines}]
    return result


def of_actions(actions: Iterable[str], diff: bool) -> Result:
    """The same for what a host reports in words."""
    return of_changes(map(Change.of, actions), diff)


def readable(lines: Iterable[str]) -> str | list[str]:
    """As JSON only a list reads as lines. As YAML a block does, and is neither folded nor quoted."""
    return "".join(f"{line}\n" for line in lines) if private_api.prints_yaml() else list(lines)


def failure(text: str) -> Result:
    """Ansible prints `msg` twice, so that has only the first line."""
    headline, *rest = text.splitlines() or [""]
    more = {"reasons": readable(rest), **private_api.INDENTED} if rest else {}
    return {"failed": True, "msg": headline, **more}


def print_error(text: str) -> None:
    Display().display(text, color=constants.COLOR_ERROR, stderr=True)
