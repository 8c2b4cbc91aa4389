"""The timers that keep backups on the masters, and that renew certificates."""

from collections.abc import Iterable
from datetime import timedelta

from ...module_utils.shared import jobs, layout
from ..base.files import NOTICE, File, Service, retired, to_json
from ..formats import backups
from ..kubeadm import profiles
from ..pki import certificates
from ..settings.table import Settings
from . import agents
from .context import NodeContext

# A certificate for another host takes up to three runs, and is due for half of its life.
_SCHEDULES = ((timedelta(days=30), "daily"), (timedelta(days=1), "hourly"), (timedelta(0), "*:*:0/20"))


def _folder(timer: str) -> str:
    return f"{layout.LIBRARY_DIR}/{timer.removesuffix('.timer')}"


def _service_path(timer: str) -> str:
    return f"{layout.UNIT_DIR}/{timer.removesuffix('.timer')}.service"


def _retired(context: NodeContext, timer: str) -> Service | None:
    return retired(timer, context.state.owned, _service_path(timer), f"{_folder(timer)}/")


def _timer(context: NodeContext, timer: str, agent_name: str, about: str, schedule: str, job: File) -> Service:
    agent = agents.program(agent_name, _folder(timer))
    head = f"{NOTICE}[Unit]\nDescription={about}\n\n"
    # With no limit, one run that hangs would be the last.
    run = f"Type=oneshot\nTimeoutStartSec=3h\nExecStart={agents.command(context.state.python, agent, job.path)}\n"
    when = f"OnCalendar={schedule}\nPersistent=true\nAccuracySec=1s\nRandomizedDelaySec=10\n"
    files = (
        File(
            f"{layout.UNIT_DIR}/{timer}", f"{head}[Timer]\n{when}\n[Install]\nWantedBy=timers.target\n", needs="restart"
        ),
        File(_service_path(timer), f"{head}[Service]\n{run}", needs="restart"),
        job,
        agent,
    )
    outdated = {path for path in context.state.owned if path.startswith(f"{_folder(timer)}/")} - {job.path, agent.path}
    return Service(timer, files, obsolete=tuple(sorted(outdated)))


def complaints(settings: Settings) -> Iterable[str]:
    """Settings that ask for encrypted backups, or send them away, while the timers could not encrypt."""
    if not settings.backup_schedule or settings.backup_recipients is not None:
        return
    way_out = "Give public keys in slipway_backup_recipients; or set that to none, or slipway_backup_schedule to never."
    if settings.backup_command:
        yield f"slipway_backup_command would carry the cluster's keys off the masters unencrypted. {way_out}"
    elif settings.backup_passphrase:
        yield f"slipway_backup_passphrase is not given to the masters, so their timers would not encrypt. {way_out}"


def backup(context: NodeContext) -> Service | None:
    settings = context.settings
    if not (settings.backup_schedule and context.node.master):
        return _retired(context, layout.BACKUP_TIMER)
    # `site` refuses these settings. A restore must not wait for that, and leaves the timer to it.
    if list(complaints(settings)):
        return None
    command = list(settings.backup_command)
    if command and not any(backups.PLACEHOLDER in word for word in command):
        command.append(backups.PLACEHOLDER)
    job = jobs.BackupJob(
        keep=settings.backup_keep,
        recipients=settings.backup_recipients or (),
        command=command,
        timeout=context.lasting_settings.timeout,
    )
    # A command may hold a password.
    file = File(f"{_folder(layout.BACKUP_TIMER)}/job.json", to_json(job), 0o600 if command else 0o644)
    about = "A local backup of the cluster"
    return _timer(context, layout.BACKUP_TIMER, "backup", about, settings.backup_schedule, file)


def renewal(context: NodeContext) -> Service | None:
    settings = context.settings
    of_kubelets = profiles.has_kubelet_certificates(settings)
    schedule = settings.renew_schedule
    if not (schedule and (context.node.master or context.node.has_member or of_kubelets)):
        return _retired(context, layout.RENEW_TIMER)
    if schedule == "auto":
        schedule = next(when for least, when in _SCHEDULES if settings.cert_lifetime >= least)
    job = jobs.RenewalJob(
        signing=certificates.signing(settings), of_kubelets=of_kubelets, timeout=context.lasting_settings.timeout
    )
    file = File(f"{_folder(layout.RENEW_TIMER)}/job.json", to_json(job))
    return _timer(context, layout.RENEW_TIMER, "renewal", "Renewal of this host's certificates", schedule, file)
