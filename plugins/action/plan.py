# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import secrets
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..plugin_utils.artifacts import bundling
from ..plugin_utils.base.problems import Finding, Invalid
from ..plugin_utils.controller import kubeconfig_file, sourcing, user_files
from ..plugin_utils.controller.backups import backup_file
from ..plugin_utils.model.scope import Scope
from ..plugin_utils.model.stages import Stage, Step
from ..plugin_utils.node import data_dirs, software
from ..plugin_utils.node.context import NodeContext
from ..plugin_utils.operations import steps, table
from ..plugin_utils.operations.operation import Operation
from ..plugin_utils.planning.checks import support
from ..plugin_utils.planning.plan import Plan
from ..plugin_utils.settings.table import PREFIX, Settings
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result


def _with_task_files(plan: Plan, operation: Operation, settings: Settings) -> Plan:
    """The user's own tasks. A file that is missing must not show only once a node is drained."""
    stages, findings = dict(plan.stages), list(plan.findings)
    for stage in (Stage.BEFORE_NODE, Stage.AFTER_NODE, Stage.MAINTAIN_TASKS):
        if stage in operation.stages and (given := getattr(settings, stage.value)):
            path = Path(given).expanduser().absolute()
            stages[stage] = [str(path)]
            try:
                user_files.read_text(path)
            except Invalid as error:
                findings.append(Finding(None, f"{PREFIX}{stage.value} {given} {error}"))
    return replace(plan, stages=stages, findings=findings)


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        operation, inputs = table.named(self.stored(run_store.OPERATION)), self.inputs()
        inputs = replace(inputs, backup=self.store.get(run_store.BACKUP), new_password=secrets.token_hex(32))
        inputs = sourcing.with_network_settled(inputs)
        spec, artifacts = inputs.spec, inputs.artifacts
        plan = _with_task_files(operation.plan(inputs), operation, spec.common)
        if artifacts and operation.warns_of_end_of_life:
            plan = replace(plan, notes=[note.text for note in support.check_release(artifacts.version, self.now)])
        new_folders = []
        if Scope.SETTINGS in operation.scope and spec.common.backup_schedule:
            plan.findings.extend(backup_file.check_encryption(spec.common, "recipients"))
        if plan.cluster and plan.hosts and artifacts and not any(finding.fatal for finding in plan.findings):
            cluster, settings = plan.cluster, spec.with_settings(**plan.cluster.completed).settings
            contexts = [NodeContext(settings[host], own.node, own.state, cluster) for host, own in plan.hosts.items()]
            for context in contexts:
                if folders := data_dirs.new(context):
                    new_folders.append(context.node.host)
                    self.store.put(run_store.NEW_FOLDERS, list(folders.values()), context.node.host)
            to_send = Counter(file for context in contexts for file in set(software.to_send(context)))
            demand = {bundling.label(file): count for file, count in to_send.items() if count > 1}
            self.store.put(run_store.DEMAND, demand if spec.common.share_files else {})
            self.activity = f"downloading or verifying {len(to_send)} files on the controller"
            ready, findings = sourcing.fetch(to_send, cluster.artifacts, spec.common)
            ca = self.store.get(run_store.NEW_CA) or inputs.states[cluster.ca_holder].ca
            plan.findings.extend(
                [*findings, *kubeconfig_file.check(spec.common.kubeconfig_file, ca, former=cluster.known_cas)]
            )
            plan = replace(plan, cluster=replace(cluster, artifacts=sourcing.with_files(cluster.artifacts, ready)))
        for host, probes in plan.probes.items():
            self.store.put(run_store.PROBES, probes, host)
        for host in plan.balancer_changes:
            if address := plan.balancers[host].unclaimed_address:
                self.store.put(run_store.UNCLAIMED_ADDRESS, address, host)
        self.store.put(run_store.PLAN, plan)
        probing = steps.probing(plan, spec.common, new_folders)
        self.store.add_stages(
            {
                **{stage: [] for stage in operation.stages},
                **plan.stages,
                Stage.PROBING: probing or [self.inventory_host],
            }
        )
        self.store.put(
            run_store.STEPS, {**steps.needed(plan, spec.common, is_check=self.checking), Step.PROBE: probing}
        )
        return {}
