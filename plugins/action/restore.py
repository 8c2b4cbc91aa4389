# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..module_utils import layout, snapshots
from ..plugin_utils import module_requests, restoring
from ..plugin_utils.changes import Change
from ..plugin_utils.controller import backup_file
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.planned import PlannedAction
from ..plugin_utils.problems import Finding, Invalid, Refusal, refuse_if_any
from ..plugin_utils.settings import Settings


def _path(settings: Settings) -> Path:
    return Path(settings.backup_file or "").expanduser().absolute()


class ActionModule(PlannedAction):
    def act(self) -> Result:
        return self._prove() if self.arguments["step"] == "prove" else super().act()

    def _prove(self) -> Result:
        settings = self.with_secrets(self.stored("spec")[0].settings).popitem()[1]
        try:
            if not settings.backup_file:
                raise Invalid("is not set, and has no default here. Name the backup.")
            facts, files = backup_file.prove(
                _path(settings), settings.backup_passphrase, self.store.scratch("snapshot")
            )
        except Invalid as error:
            refuse_if_any(
                [Finding(None, f"slipway_backup_file {settings.backup_file or ''} {error}".replace("  ", " "))]
            )
        self.store.put(restoring.Backup(facts, files["pki/ca.crt"], self.now), "backup")
        self.store.put(files["pki/ca.crt"], "ca")
        taken = datetime.fromtimestamp(facts["created"], timezone.utc)
        return {
            "summary": [
                f"The backup is whole. All that the cluster stored after {taken:%Y-%m-%d %H:%M:%S} UTC is undone."
            ]
        }

    def planned(self) -> list[Change]:
        step = self.arguments["step"]
        if step == "reconcile":
            return [Change("reconcile", "the Node objects")]
        if step not in ("launch", "wait"):
            return list(self.plan.changes.get(step, ()))
        # The components count as started once they are healthy.
        generated = [path for name in self.plan.work.inputs for path in layout.generated_files(name)]
        late = [
            each
            for each in self.plan.changes["node"]
            if each.verb not in ("write", "remove") or each.subject in generated
        ]
        return [each for each in self.plan.changes["node"] if (each in late) == (step == "wait")]

    def is_needed(self) -> bool:
        return True

    def carry_out(self) -> Result:
        step = self.arguments["step"]
        request = {"step": step, "node": self.target.node.name, "timeout": self.settings.timeout}
        return self.call("restore", request | self._particulars(step, self.stored("backup")))

    def _particulars(self, step: str, backup: restoring.Backup) -> dict[str, Any]:
        target, draft = self.target, self.stored("draft")
        masters = [node for node in draft.nodes.values() if node.master]
        if step == "unpack":
            return {
                "name": "The snapshot",
                "source": self.send(str(self.store.scratch("snapshot")), "snapshot"),
                "sha256": backup.facts["sha256"][snapshots.DATABASE],
                "runtime": dict(target.host_runtime),
                "image": target.image("etcd"),
                "members": {node.name: node.ip for node in masters},
                "token": f"slipway-{backup.began:%Y%m%d%H%M%S}",
                "bump": backup.bump,
            }
        if step in ("launch", "wait"):
            facts, shared = backup_file.keys(_path(self.settings), self.settings.backup_passphrase)
            if facts != backup.facts:
                raise Refusal("slipway_backup_file has changed during this run. Run it again.")
            return {
                **module_requests.join(target, self.plan, shared, backup.ca, self.now),
                "was_joined": target.state.joined,
            }
        if step == "stop":
            return {"record": module_requests.record(target), "was_joined": target.state.joined}
        if step == "reconcile":
            marks = {node.name: draft.marks[node.name] for node in masters}
            listed = [node.name for node in draft.nodes.values()]
            return {"marks": marks, "listed": listed, "version": self.cluster.new_version}
        if step == "hear":
            return module_requests.kubelets(self.cluster, list(draft.marks), self.settings.timeout)
        return {"aside": restoring.aside(backup)}
