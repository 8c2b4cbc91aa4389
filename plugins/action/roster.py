# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..plugin_utils.base import problems
from ..plugin_utils.base.problems import refuse_if_any
from ..plugin_utils.controller import sourcing
from ..plugin_utils.controller.addons import loading
from ..plugin_utils.model import inventory
from ..plugin_utils.model.stages import Stage, Step, Steps
from ..plugin_utils.operations import table
from ..plugin_utils.planning.checks import tag_checks
from ..plugin_utils.tasks import lock_keeper, run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.inventory_action import InventoryAction
from ..plugin_utils.tasks.plain import plain


class ActionModule(InventoryAction):
    @property
    def is_step_of_run(self) -> bool:
        """It begins a new one."""
        return False

    def act(self) -> Result:
        lock_keeper.release(self.store)
        self.store.clear()
        given = plain([self.variables["ansible_run_tags"], self.variables["ansible_skip_tags"], self._task.tags])
        refuse_if_any(tag_checks.check(*given))
        name = self.arguments.get("operation", "site")
        operation = table.named(name)
        self.require_whole_inventory()
        roster = self.roster()
        if operation.runs_elsewhere:
            spec = self.spec_without_hosts(roster)
            self.judge([*spec.lenient().findings, *operation.check_request(spec)])
            if operation.runs_elsewhere(spec.common):
                host = spec.roster.hosts[0]
                self.store.add_stages({Stage.LEADER: [host], Stage.KARMADA: [next(iter(self._in_run), host)]})
                return {}
        if roster is None:
            return {"msg": "No host of a cluster is in this run."}
        if not roster.hosts:
            refuse_if_any(roster.findings)
        if ranged := self.unexpanded(roster):
            return {"ranged": ranged}
        spec = self.spec(roster)
        artifacts, findings = sourcing.find(spec.common, spec.invalid) if operation.needs_artifacts else (None, [])
        if artifacts:
            artifacts, more = loading.with_addons(artifacts, spec)
            self.store.put(run_store.ARTIFACTS, artifacts)
            findings += more
        if operation.tolerates_missing_artifacts:
            self.store.put(run_store.ARTIFACT_PROBLEMS, problems.sentences(findings, fatal=True))
            findings = []
        spec = inventory.without_secrets(spec, [*findings, *operation.refusals(spec)])
        spec = spec.lenient() if operation.waives_objections else spec
        if not (roster.masters and operation.reports_problems_together):
            refuse_if_any(spec.findings)
        self.store.put(run_store.SPEC, spec)
        self.store.put(run_store.TO_LOCK, list(roster.masters) if operation.takes_lock(spec) else [])
        self.store.put(run_store.MASTER, roster.hosts[0])
        self.store.put(run_store.OPERATION, name)
        in_play = [host for host in spec.roster.all_hosts if host in spec.in_play]
        stages = {
            Stage.CLUSTER: in_play,
            Stage.MASTERS: [host for host in roster.masters if host in spec.in_play] or in_play[:1],
            # The same for all, so that of two runs that start together one wins. `observe` locks the others.
            Stage.LOCKING: sorted(roster.masters)[:1] if operation.takes_lock(spec) and not self.checking else [],
            Stage.MASTERS_OUTSIDE_LIMIT: [host for host in spec.roster.control_plane if host not in spec.in_play],
            Stage.ETCD_HOSTS: [host for host in spec.roster.etcd if host in spec.in_play],
        }
        self.store.add_stages(stages)
        optional = {Step.LOCKING: Stage.LOCKING, Step.OUTSIDE: Stage.MASTERS_OUTSIDE_LIMIT}
        idle: Steps = {step: [] for step, stage in optional.items() if not stages[stage]}
        self.store.put(run_store.STEPS, idle)
        return {}
