"""The masters' timers for local backups and for renewing certificates."""

from typing import Any

from ...module_utils.shared import layout
from ..base.files import NOTICE, File, Service, quoted, retired, to_json
from ..formats import backups
from ..kubeadm import configuration
from . import agents
from .context import NodeContext


def _timer(context: NodeContext, timer: str, about: str, schedule: str | None, job: dict[str, Any]) -> Service | None:
    stem = timer.removesuffix(".timer")
    folder, service = f"{layout.LIBRARY_DIR}/{stem}", f"{layout.UNIT_DIR}/{stem}.service"
    if not (schedule and context.node.master):
        return retired(timer, context.state.owned, service, f"{folder}/")
    run = (
        f"Type=oneshot\nWorkingDirectory={folder}\nExecStart={quoted(context.state.python)} -BEs -m agent.unattended"
        " job.json"
    )
    when = f"OnCalendar={schedule}\nPersistent=true\nRandomizedDelaySec=60\n\n[Install]\nWantedBy=timers.target"
    files = (
        File(
            f"{layout.UNIT_DIR}/{timer}", f"{NOTICE}[Unit]\nDescription={about}\n\n[Timer]\n{when}\n", needs="restart"
        ),
        File(service, f"{NOTICE}[Unit]\nDescription={about}\n\n[Service]\n{run}\n", needs="restart"),
        # A command may hold a password.
        File(
            f"{folder}/job.json",
            to_json({**job, "timeout": context.settings.timeout}),
            0o600 if "command" in job else 0o644,
        ),
        *(File(f"{folder}/agent/{path}", text) for path, text in sorted(agents.with_imports("unattended.py").items())),
    )
    outdated = {path for path in context.state.owned if path.startswith(f"{folder}/")} - {file.path for file in files}
    return Service(timer, files, obsolete=tuple(sorted(outdated)))


def backup(context: NodeContext) -> Service | None:
    settings = context.settings
    job: dict[str, Any] = {"job": "backup", "keep": settings.backup_keep}
    job |= {"recipients": settings.backup_recipients} if settings.backup_recipients else {}
    if words := settings.backup_command:
        job["command"] = [*words, *[backups.PLACEHOLDER] * all(backups.PLACEHOLDER not in word for word in words)]
    return _timer(context, layout.BACKUP_TIMER, "A local backup of the cluster", context.settings.backup_schedule, job)


def renewal(context: NodeContext) -> Service | None:
    lifetime = context.settings.cert_lifetime
    job = {"job": "renew", "seconds": lifetime.total_seconds(), "lifetime": configuration.go_duration(lifetime)}
    about = "Renewal of this master's certificates"
    return _timer(context, layout.RENEW_TIMER, about, context.settings.renew_schedule, job)
