# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from pathlib import Path

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import Invalid, Refusal
from ..plugin_utils.controller.backups import backup_file
from ..plugin_utils.operations import table
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result, report


class ActionModule(Action):
    def act(self) -> Result:
        return self._choose() if self.arguments["step"] == "choose" else self._take(self.stored(run_store.BACKUP_PATH))

    def _choose(self) -> Result:
        inputs = self.inputs()
        plan, path = table.BACKUP.plan(inputs), backup_file.destination(inputs.spec.common, self.now)
        self.judge([*plan.findings, *backup_file.check(path, inputs.spec.common)])
        self.store.put(run_store.BACKUP_PATH, path)
        self.store.add_stages(plan.stages)
        return {}

    def _take(self, path: Path) -> Result:
        result = report([Change("back up", "the cluster")], self.diffing)
        if self.checking:
            return result | {"summary": [f"{self.host} would give a backup to {path}."]}
        remote, database = self.remote_scratch("snapshot"), self.store.scratch("snapshot")
        reply = self.call(calls.SNAPSHOT, remote)
        try:
            self.receive(remote, database)
            backup_file.write(path, reply["facts"], reply["files"], database, self.settings)
        except Invalid as error:
            raise Refusal(f"No backup was written, for the new one {error}") from None
        finally:
            database.unlink(missing_ok=True)
        self.store.put(run_store.VERIFIED_BACKUP, path)
        self.call(calls.NOTE_BACKUP, None)
        # No failure: the backup is good, and an upgrade, which begins with one, is the way to another image.
        if reply["warning"]:
            self.warn(f"{self.host}: {reply['warning']}")
        state = (
            "encrypted" if backup_file.is_encrypted(self.settings) else "not encrypted, and holds the cluster's keys"
        )
        summary = [f"{path} is verified, and has {path.stat().st_size / 1e6:.1f} MB.", f"It is {state}."]
        return result | {"summary": summary}
