# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import socket
from pathlib import Path

from ..module_utils.host import disk
from ..module_utils.shared import calls, layout
from ..module_utils.shared.state import BackupFile
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import Invalid, Refusal
from ..plugin_utils.controller.backups import backup_file
from ..plugin_utils.model.stages import Stage
from ..plugin_utils.operations import table
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.backup_action import BackupAction


class ActionModule(BackupAction):
    def act(self) -> Result:
        if self.arguments["step"] == "choose":
            inputs = self.inputs()
            plan = table.BACKUP.plan(inputs)
            sources, findings = self.choose_backup(plan.stages[Stage.BACKUP_SOURCE], inputs.spec.common)
            self.judge([*plan.findings, *findings])
            self.store.add_stages({Stage.BACKUP_SOURCE: sources})
            return {}
        path = self.stored(run_store.BACKUP_ORDER).path
        result = report([Change("back up", "the cluster")], self.diffing)
        if self.checking:
            verb = f"give a backup to {path}" if path else f"keep a backup in {layout.BACKUP_DIR}"
            return result | {"summary": f"{self.host} would {verb}."}
        place, size, warning = self._export(path) if path else self._keep()
        self.store.put(run_store.HAS_BACKED_UP, True, self.host)
        # No failure: the backup is good, and an upgrade, which begins with one, is the way to another image.
        if warning:
            self.warn(f"{self.host}: {warning}")
        is_encrypted = backup_file.is_encrypted(self.settings)
        state = "encrypted" if is_encrypted else "not encrypted, and holds the cluster's keys"
        return result | {"summary": f"{place} is verified, and has {size / 1e6:.1f} MB. It is {state}."}

    def _write_here(self, path: Path) -> str:
        """Return the master's warning."""
        remote, database = self.remote_scratch("snapshot"), self.store.scratch("snapshot")
        reply = self.call(calls.SNAPSHOT, remote)
        try:
            self.receive(remote, database)
            backup_file.write(path, reply["facts"], reply["files"], database, self.settings)
        except Invalid as error:
            raise Refusal(f"No backup was written, for the new one {error}") from None
        finally:
            database.unlink(missing_ok=True)
        return reply["warning"]

    def _export(self, path: Path) -> tuple[str, int, str]:
        warning = self._write_here(path)
        size = path.stat().st_size
        file = BackupFile(controller=socket.gethostname(), path=str(path), time=int(self.now.timestamp()), size=size)
        self.call(calls.NOTE_EXPORT, file)
        return str(path), size, warning

    def _keep(self) -> tuple[str, int, str]:
        request = calls.KeepBackup(playbook=self.stored(run_store.OPERATION), keep=self.settings.backup_keep, file=None)
        # No master has the passphrase, and it may lack the program `age`.
        if backup_file.is_encrypted(self.settings):
            sealed = self.store.scratch("sealed")
            try:
                self._write_here(sealed)
                source, digest = self.send(str(sealed), "sealed"), disk.file_digest(str(sealed))
            finally:
                sealed.unlink(missing_ok=True)
            request["file"] = {"name": "The backup", "source": source, "sha256": digest}
        reply = self.call(calls.KEEP_BACKUP, request)
        return f"{self.host}:{reply['path']}", reply["size"], reply["warning"]
