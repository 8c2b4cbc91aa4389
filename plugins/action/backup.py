# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path

from ..plugin_utils import backing_up, membership
from ..plugin_utils.changes import Change
from ..plugin_utils.controller import backup_file
from ..plugin_utils.controller.adapter import Action, Result, report
from ..plugin_utils.problems import Finding, Invalid, Refusal


class ActionModule(Action):
    def act(self) -> Result:
        return self._choose() if self.arguments["step"] == "choose" else self._take(self.store.get("backup path"))

    def _choose(self) -> Result:
        spec, _ = self.store.get("spec")
        survey = membership.survey(spec, *self.store.observations(spec))[0]
        source, findings = backing_up.source(survey)
        path = backup_file.destination(spec.common, self.now)
        try:
            backup_file.check_destination(path)
        except Invalid as error:
            findings.append(Finding(None, f"slipway_backup_file {path} {error}"))
        self.judge([*findings, *membership.check_one_cluster(survey)])
        self.store.put(path, "backup path")
        self.store.put({**self.store.get("stages"), "backup_source": [source]}, "stages")
        return {}

    def _take(self, path: Path) -> Result:
        result = report([Change("back up", "the cluster")], self.diffing)
        if self.checking:
            return result | {"summary": [f"{self.host} would give a backup to {path}."]}
        remote, database = self.remote_scratch("snapshot"), self.store.scratch("snapshot")
        reply = self.call("backup", {"path": remote})
        try:
            self.receive(remote, database)
            backup_file.write(path, reply["facts"], reply["files"], database, self.settings.backup_passphrase)
        except Invalid as error:
            raise Refusal(f"No backup was written, for the new one {error}") from None
        finally:
            database.unlink(missing_ok=True)
        self.call("backup", {"done": True})
        # No failure: the backup is good, and an upgrade, which begins with one, is the way to another image.
        if reply["doubt"]:
            self.warn(f"{self.host}: {reply['doubt']}")
        state = "encrypted" if self.settings.backup_passphrase else "not encrypted, and holds the cluster's keys"
        return result | {
            "summary": [f"{path} is proven, and has {path.stat().st_size / 1e6:.1f} MB.", f"It is {state}."]
        }
