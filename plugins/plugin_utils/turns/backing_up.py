"""Taking a backup, for the playbook of that name and for those that begin with one."""

import socket
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...module_utils.host import disk
from ...module_utils.shared import calls, layout
from ...module_utils.shared.state import BackupFile
from ...module_utils.steps import backup
from ..base.changes import Change
from ..base.problems import Finding, Invalid, Refusal, warning
from ..controller.backups import backup_file
from ..model.observed import Observed
from ..planning.plan import Inputs
from ..planning.turn import Step, Turn
from ..settings.table import Settings
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task

# Each takes a snapshot, and one after the other.
_MOST_KEEPERS = 3
_DESTINATION = run_store.Key[Path]("backup destination")


def sources(observed: Observed) -> tuple[list[str], list[Finding]]:
    """The masters that can give a backup, with etcd's leader first. Without quorum a member gives what it has."""
    states = observed.states
    running = [host for host in observed.ca_holders if "version" in states[host].etcd]
    running.sort(key=lambda host: (not states[host].etcd["leads"], not states[host].etcd["has_leader"]))
    if not running:
        reasons = [f"{host}: {states[host].etcd.get('trouble', 'it lacks keys')}" for host in observed.joined_masters]
        reasons += [f"{host} is unreachable" for host in observed.spec.roster.masters if host in observed.unreachable]
        cause = "; ".join(reasons) or "none has joined a cluster"
        return [], [Finding(None, f"No master has a running etcd member and all keys ({cause}). Repair one first.")]
    if not states[running[0]].etcd["has_leader"]:
        return running, [warning(running[0], "etcd has no quorum, so this member may lack the last writes.")]
    return [host for host in running if states[host].etcd["has_leader"]], []


def turn(masters: Sequence[str], settings: Settings, *, is_asked_for: bool = False) -> Turn:
    """A backup that the user has neither asked for nor named stays on the masters."""
    is_exported = is_asked_for or bool(backup_file.named(settings))
    steps = [
        Step(
            "Take a backup, and verify it",
            _take,
            on=master,
            changes=[Change("back up", "the cluster")],
            runs_in_check=True,
            check=partial(_choose_destination, settings.cluster_name, is_exported),
            shows="Show the backup",
        )
        for master in masters[: 1 if is_exported else _MOST_KEEPERS]
    ]
    return Turn.once("Back up", steps)


def _choose_destination(cluster_name: str, is_exported: bool, task: Task, inputs: Inputs) -> Iterable[Finding]:
    settings = replace(inputs.spec.common, cluster_name=cluster_name)
    path = backup_file.destination(settings, inputs.now) if is_exported else None
    if path:
        task.store.put(_DESTINATION, path)
    return backup_file.check(path, settings)


def _take(task: Task) -> Result:
    path = task.store.get(_DESTINATION)
    result = task.report(task.planned)
    if task.checking:
        verb = f"give a backup to {path}" if path else f"keep a backup in {layout.BACKUP_DIR}"
        return result | {"summary": [f"{task.host} would {verb}."]}
    kept = _export(task, path) if path else _keep(task)
    with task.job_result() as handed:
        handed.backups.insert(0, kept["path"])
    # No failure: the backup is good, and an upgrade, which begins with one, is the way to another image.
    if kept["warning"]:
        task.warn(f"{task.host}: {kept['warning']}")
    state = "encrypted" if backup_file.is_encrypted(task.settings) else "not encrypted, and holds the cluster's keys"
    return result | {"summary": [f"{kept['path']} is verified, and has {kept['size'] / 1e6:.1f} MB. It is {state}."]}


def _write_here(task: Task, path: Path) -> str:
    """Return the master's warning."""
    remote = task.remote_scratch("snapshot")
    database = task.store.scratch("snapshot")
    reply = task.call(backup.take, remote)
    try:
        task.receive(remote, database)
        backup_file.write(path, reply["facts"], reply["files"], database, task.settings)
    except Invalid as error:
        raise Refusal(f"No backup was written, for the new one {error}") from None
    finally:
        database.unlink(missing_ok=True)
    return reply["warning"]


def _export(task: Task, path: Path) -> calls.KeptBackup:
    complaint = _write_here(task, path)
    size = path.stat().st_size
    file = BackupFile(controller=socket.gethostname(), path=str(path), time=int(task.now.timestamp()), size=size)
    task.call(backup.note_export, file)
    return {"path": str(path), "size": size, "warning": complaint}


def _keep(task: Task) -> calls.KeptBackup:
    request = calls.KeepBackup(playbook=task.stored(run_store.PLAYBOOK), keep=task.settings.backup_keep, file=None)
    # No master has the passphrase, and it may lack the program `age`.
    if backup_file.is_encrypted(task.settings):
        sealed = task.store.scratch("sealed")
        try:
            _write_here(task, sealed)
            source = task.send(str(sealed), "sealed")
            request["file"] = {"name": "The backup", "source": source, "sha256": disk.file_digest(str(sealed))}
        finally:
            sealed.unlink(missing_ok=True)
    reply = task.call(backup.keep, request)
    return {**reply, "path": f"{task.host}:{reply['path']}"}
