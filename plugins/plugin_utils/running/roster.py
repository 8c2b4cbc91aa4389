"""The first step of a run: finding the cluster's hosts and their settings. No host is contacted."""

from collections.abc import Callable
from dataclasses import replace

from ..base.problems import Refusal, refuse_if_any
from ..controller import sourcing
from ..controller.addons import loading
from ..model import inventory, kubespray
from ..planning.turn import Stage
from ..tasks import inventory_reader, lock_keeper, run_store
from ..tasks.plain import plain
from ..tasks.results import Result
from ..tasks.task import Task
from . import deciding, plays, reading
from .operation import OPERATION, Operation, Reads


def read(task: Task, named: Callable[[str], Operation]) -> Result:
    lock_keeper.release(task.store)
    task.store.clear()
    playbook = task.arguments.get("operation") or "site"
    operation = named(playbook)
    task.store.put(OPERATION, operation)
    task.store.put(run_store.PLAYBOOK, playbook)
    task.store.put(plays.IS_USERS_PLAYBOOK, not task.arguments.get("operation"))

    reader = inventory_reader.InventoryReader(task.variables)
    if memberships := kubespray.missing_memberships(reader.groups):
        return _incomplete(task, memberships=list(memberships.items()), ranged=[])
    reader.require_whole_inventory()
    roster = reader.roster()
    if operation.needs_no_hosts:
        spec = reader.spec_without_hosts(roster).using(operation.uses)
        task.judge([*spec.findings, *operation.requested(spec)])
        if operation.needs_no_hosts(spec.common):
            _keep(task, inventory.without_secrets(spec, ()))
            deciding.decide(task)
            return {}
    if roster is None:
        task.warn("No host of a cluster is in this run.")
        with task.job_result() as result:
            result.verdict = "skipped"
        return {}
    if not roster.hosts:
        refuse_if_any(roster.findings)
    if ranged := reader.unexpanded(roster):
        return _incomplete(task, memberships=[], ranged=ranged)

    spec = _with_artifacts(task, operation, reader.spec(roster))
    spec = inventory.without_secrets(spec, operation.refusals(spec)).using(operation.uses)
    if not (roster.masters and operation.reports_problems_together):
        refuse_if_any(spec.findings)
    _keep(task, spec)
    task.store.put(run_store.STAGES, {Stage.CLUSTER: [host for host in spec.roster.all_hosts if host in spec.in_play]})
    if operation.reads is Reads.NOBODY:
        deciding.decide(task)
    else:
        reading.arrange(task, operation, spec)
    return {}


def _keep(task: Task, spec: inventory.Spec) -> None:
    for complaint in spec.set_aside:
        task.warn(f"{complaint} This playbook does without that.")
    task.store.put(run_store.SPEC, spec)
    task.store.put(run_store.MASTER, spec.roster.hosts[0])
    with task.job_result() as result:
        result.cluster = spec.common.cluster_name


def _incomplete(task: Task, **additions: object) -> Result:
    """The role makes these additions to Ansible's inventory, and takes this step again."""
    result = {"is_incomplete": True, **plain(additions)}
    before = plain(task.variables.own.get("roster_found", {}))
    if all(before.get(name) == value for name, value in result.items()):
        raise Refusal("Ansible has not added the hosts of a range, or kubespray's groups, to its inventory.")
    return result


def _with_artifacts(task: Task, operation: Operation, spec: inventory.Spec) -> inventory.Spec:
    if not operation.needs_artifacts:
        return spec
    artifacts, findings = sourcing.find(spec.common, spec.invalid)
    findings = [replace(finding, setting=finding.setting or "bundle") for finding in findings]
    if artifacts:
        artifacts, of_addons = loading.with_addons(artifacts, spec)
        findings += [replace(finding, setting=finding.setting or "addons") for finding in of_addons]
        task.store.put(run_store.ARTIFACTS, artifacts)
        task.store.put(run_store.VOLUME_DIR, artifacts.volume_dir)
    return spec.with_findings(findings)
