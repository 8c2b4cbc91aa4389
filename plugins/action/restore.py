# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import json
from datetime import datetime, timezone
from pathlib import Path

from cryptography.fernet import Fernet

from ..module_utils.cluster import snapshots
from ..module_utils.shared import calls, layout
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import Finding, Invalid, Refusal, refuse_if_any, some
from ..plugin_utils.controller.backups import backup_file
from ..plugin_utils.model.stages import Stage
from ..plugin_utils.operations import restore
from ..plugin_utils.pki import authorities
from ..plugin_utils.planning import etcd_hosts, kept_backups, module_requests
from ..plugin_utils.planning.plan import Backup
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction

# No host stops before all have the new data, and none starts on it while another has the old.
_FOLLOWS = {"stop": "unpack", "replace": "stop", "member": "replace", "launch": "replace"}


def _new_seal() -> Result:
    return {"key": Fernet.generate_key().decode()}


class ActionModule(PlannedAction):
    def act(self) -> Result:
        step = self.arguments["step"]
        if before_plan := {"find": self._find, "seal": _new_seal, "prove": self._verify}.get(step):
            return before_plan()
        if step in _FOLLOWS and not self.checking:
            self._require_of_all(_FOLLOWS[step])
        result = super().act()
        self.store.put(run_store.HAS_RESTORED, True, f"{step} {self.host}")
        return result

    def _require_of_all(self, step: str) -> None:
        stages = self.stored(run_store.STAGES)
        hosts = dict.fromkeys([*stages[Stage.MASTERS], *stages[Stage.ETCD_HOSTS]])
        if behind := [host for host in hosts if not self.store.has(run_store.HAS_RESTORED, f"{step} {host}")]:
            raise Refusal(f"The restore goes no further, for {some(behind)} missed the step {step}. Run it again.")

    def _find(self) -> Result:
        inputs = self.inputs()
        try:
            kept = kept_backups.choose(inputs.spec, inputs.states, inputs.unreachable)
        except Invalid as error:
            refuse_if_any([Finding(None, f"slipway_backup_file {error}")])
        if kept:
            self.store.put(run_store.KEPT_BACKUP, kept.path)
        self.store.add_stages({Stage.BACKUP_SOURCE: [kept.host if kept else self.host]})
        return {}

    def _fetched(self, path: str) -> Path:
        remote, copy = self.remote_scratch("backup"), self.store.scratch("backup")
        self.call(calls.COPY_BACKUP, calls.CopyBackup(path=path, destination=remote))
        self.receive(remote, copy)
        return copy

    def _verify(self) -> Result:
        inputs, kept = self.inputs(), self.store.get(run_store.KEPT_BACKUP)
        settings = inputs.spec.common
        name = f"{self.host}:{kept}" if kept else str(settings.backup_file)
        try:
            path = self._fetched(kept) if kept else Path(name).expanduser().absolute()
            facts, files = backup_file.verify(path, settings, self.store.scratch("snapshot"))
        except Invalid as error:
            others = kept_backups.alternatives(inputs.spec, inputs.states, name) if kept else ""
            refuse_if_any([Finding(None, f"slipway_backup_file {name} {error}{others}")])
        finally:
            self.store.scratch("backup").unlink(missing_ok=True)
        self.store.put(run_store.SEALED_BACKUP_KEYS, self._seal.encrypt(json.dumps(files).encode()))
        issuers = {name: files[f"{name}.crt"] for name in authorities.COMMON_NAMES if f"{name}.crt" in files}
        self.store.put(run_store.BACKUP, Backup(facts, files["pki/ca.crt"], self.now, issuers))
        self.store.put(run_store.NEW_CA, files["pki/ca.crt"])
        taken = datetime.fromtimestamp(facts["created"], timezone.utc)
        summary = f"{name} is intact. All that the cluster stored after {taken:%Y-%m-%d %H:%M:%S} UTC is undone."
        return {"summary": [summary]}

    @property
    def _seal(self) -> Fernet:
        return Fernet(self.secrets()["key"])

    def planned(self) -> list[Change]:
        step = self.arguments["step"]
        if step == "reconcile":
            return [Change("reconcile", "the Node objects")]
        if step == "member":
            return self.plan.parts[etcd_hosts.PART].all_changes if self.plan.node.has_member else []
        if step not in ("launch", "wait"):
            return list(self.plan.changes.get(step, ()))
        if not self.plan.node.master:
            return []
        # The components count as started once they are healthy.
        generated = [path for name in self.plan.work.inputs for path in layout.generated_files(name)]
        changes = self.plan.changes["node"]
        late = [change for change in changes if change.verb not in ("write", "remove") or change.subject in generated]
        return [change for change in changes if (change in late) == (step == "wait")]

    def is_needed(self) -> bool:
        return (
            self.arguments["step"] == "hear"
            or (self.arguments["step"] == "launch" and self.plan.node.master)
            or bool(self.planned())
        )

    def carry_out(self) -> calls.Done:
        step, context, timeout = self.arguments["step"], self.context, self.settings.timeout
        backup, plan = self.stored(run_store.BACKUP), self.stored(run_store.PLAN)
        masters = {node.name: node.ip for node in plan.nodes.values() if node.master}
        if step == "unpack":
            members = {node.name: node.ip for node in plan.nodes.values() if node.has_member}
            return self.call(calls.UNPACK_SNAPSHOT, self._unpack(backup, members or masters))
        if step == "stop":
            stop: calls.Stop = {
                "record": module_requests.record(context) if context.node.master else None,
                "member": module_requests.member_record(context) if context.node.has_member else None,
                "was_joined": context.state.joined,
                "timeout": timeout,
            }
            return self.call(calls.STOP_CONTROL_PLANE, stop)
        if step == "replace":
            return self.call(calls.REPLACE_ETCD_DATA, restore.old_data_dir(backup))
        if step == "reconcile":
            marks, listed = {name: plan.marks[name] for name in masters}, [node.name for node in plan.nodes.values()]
            request = calls.Reconcile(marks=marks, listed=listed, version=self.cluster.new_version, timeout=timeout)
            return self.call(calls.RECONCILE_NODES, request)
        if step == "hear":
            return self.call(calls.WAIT_FOR_KUBELETS, module_requests.nodes(self.cluster, list(plan.marks), timeout))
        shared = json.loads(self._seal.decrypt(self.stored(run_store.SEALED_BACKUP_KEYS)))
        if step == "member":
            part = self.plan.parts[etcd_hosts.PART]
            issued = module_requests.issue(context, part, shared, self.now)
            return self.call(calls.CONVERGE_MEMBER, module_requests.member(context, part, issued))
        call = {"launch": calls.LAUNCH_CONTROL_PLANE, "wait": calls.WAIT_FOR_CONTROL_PLANE}[step]
        config = module_requests.configure(context, self.plan)
        issued = module_requests.issue(context, self.plan, shared, self.now)
        return self.call(call, module_requests.join(context, self.plan, config, issued, backup.ca))

    def _unpack(self, backup: Backup, members: dict[str, str]) -> calls.Unpack:
        return {
            "name": "The snapshot",
            "source": self.send(str(self.store.scratch("snapshot")), "snapshot"),
            "sha256": backup.facts["sha256"][snapshots.DATABASE],
            "node": self.context.node.name,
            "runtime": self.context.host_runtime,
            "image": self.context.image("etcd"),
            "members": members,
            "token": f"slipway-{backup.began:%Y%m%d%H%M%S}",
            "bump": backup.bump,
        }
