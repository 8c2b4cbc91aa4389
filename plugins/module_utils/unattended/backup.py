"""The timer that keeps backups on each master."""

import json
import subprocess

from ..cluster import etcd, lock, snapshots
from ..host import disk
from ..host.ledger import settled_ledger, wait_for_other_runs
from ..host.process import ENVIRONMENT, wait_for
from ..shared import jobs, layout
from ..shared.errors import HostError
from ..steps import backup

_CARRYING_SECONDS = 3600


def _write(job: jobs.BackupJob) -> str:
    # A time that was missed is made up for at boot, before etcd runs.
    wait_for("etcd", lambda: etcd.nearest(settled_ledger()).call("maintenance/status", {}), job["timeout"], interval=2)
    with wait_for_other_runs(exclusive=True):
        ledger = settled_ledger()
        path = backup.write(ledger, "", job["keep"], job["recipients"])
    print(f"Wrote {path}")
    if warning := snapshots.restore_warning_for(ledger["node"]):
        print(warning)
    return path


def _carry_off(path: str, job: jobs.BackupJob) -> None:
    """The command's words may hold a password, and its output may repeat them, so only the journal gets that."""
    try:
        words = [word.replace("{}", path) for word in job["command"]]
        status = subprocess.call(words, stdin=subprocess.DEVNULL, env=ENVIRONMENT, timeout=_CARRYING_SECONDS)
    except subprocess.TimeoutExpired:
        raise HostError(f"slipway_backup_command did not end within {_CARRYING_SECONDS // 60} minutes.") from None
    if status:
        raise HostError(f"slipway_backup_command exited with {status}, so {path} is only on this master.")


def main(job_file: str) -> None:
    """`status` reports a failure until a later backup has gone all its way."""
    job: jobs.BackupJob = json.loads(disk.read(job_file) or "")
    try:
        path = _write(job)
        if job["command"]:
            _carry_off(path, job)
    except (HostError, OSError) as error:
        disk.write(layout.BACKUP_FAILURE, f"at {lock.now()}: {error}", 0o600)
        raise
    disk.remove(layout.BACKUP_FAILURE)
