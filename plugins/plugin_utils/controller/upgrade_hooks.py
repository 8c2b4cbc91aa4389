"""The user's own tasks around each node of an upgrade."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ..plan import Plan
from ..problems import Finding, Invalid
from ..settings import PREFIX, Settings
from . import user_files


def added(made: Plan, settings: Settings) -> Plan:
    """A file that is missing must not show only once a node is drained."""
    stages, findings = dict(made.stages), list(made.findings)
    for name in ("upgrade_before_node", "upgrade_after_node"):
        if given := getattr(settings, name):
            path = Path(given).expanduser().absolute()
            stages[name] = [str(path)]
            try:
                user_files.read_text(path)
            except Invalid as error:
                findings.append(Finding(None, f"{PREFIX}{name} {given} {error}"))
    return replace(made, stages=stages, findings=findings)
