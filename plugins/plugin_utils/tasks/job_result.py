"""What a playbook hands to the next job of a workflow, as `set_stats` does. docs/operate/awx.md lists the keys.

Ansible takes no stats from a task that fails, and runs no task after it. So the result is handed over whenever it
grows, and until the last step its verdict is the one that holds if the run ends there.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..base.problems import some
from .run_store import Key

FORMAT = 1
# A job runner passes the result on as a variable, so it must stay small for thousands of hosts.
_MOST_CHANGES = 500


@dataclass
class JobResult:
    playbook: str
    check_mode: bool
    verdict: str = "refused"
    cluster: str | None = None
    version: str | None = None
    endpoint: str | None = None
    # The hosts of each change. A change of the cluster as a whole has none.
    changes: dict[str, dict[str, None]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    backups: list[str] = field(default_factory=list)

    def add_changes(self, changes: Iterable[str], host: str | None = None) -> None:
        for change in changes:
            hosts = self.changes.setdefault(change, {})
            if host:
                hosts[host] = None

    def as_data(self) -> dict[str, Any]:
        lines = [f"{some(hosts)}: {change}" if hosts else change for change, hosts in self.changes.items()]
        if len(lines) > _MOST_CHANGES:
            lines[_MOST_CHANGES:] = [f"and {len(lines) - _MOST_CHANGES} more"]
        return {"format": FORMAT, **vars(self), "changed": bool(lines), "changes": lines}


JOB_RESULT = Key[JobResult]("job result")
