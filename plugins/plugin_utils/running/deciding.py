"""Making the plan, refusing or showing it, and ending the run. Every operation goes this one way."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..artifacts import bundle, catalog
from ..base.invariants import present
from ..controller import kubeconfig_file, sourcing
from ..controller.backups import backup_file
from ..model.scope import Scope
from ..node import software
from ..node.context import NodeContext
from ..planning import plan_summary, turn
from ..planning.checks import support
from ..planning.host_plan import HostPlan
from ..planning.plan import Inputs, Plan
from ..planning.turn import CONTROLLER, FINISH, Stage, Step, Turn
from ..tasks import journal, lock_keeper, run_store
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import delivery, pulling
from . import handing_over, plays, probing
from .operation import OPERATION, Operation

SHOW_THE_PLAN = "Show the plan"


def decide(task: Task) -> Result:
    operation = task.stored(OPERATION)
    inputs = replace(task.inputs(), new_password=secrets.token_hex(32))
    if operation.gather:
        inputs = operation.gather(task, inputs)
    if operation.needs_artifacts and Scope.SETTINGS in operation.scope:
        inputs = sourcing.with_network_settled(inputs)
    plan = _with_checks(task, operation, inputs, operation.plan(inputs))
    contexts = _getting_software(plan, inputs)
    if contexts:
        plan = _with_files(task, plan, inputs, contexts)

    turns = [] if plan.is_refused else _with_closing(plan, operation)
    _keep(task, plan, inputs)
    if not plan.is_refused:
        handing_over.note_plan(task, plan, inputs)
    lines = _summary(plan) if operation.changes_cluster else []
    probing_hosts = probing.arrange(task, plan, inputs.spec, contexts)
    has_to_wait = bool(probing_hosts or plan.preface)
    if has_to_wait:
        turns.insert(0, _judging(plan, probing_hosts, lines))
    plays.lay_out(task, turn.trimmed(turns, is_check=task.checking))
    return {"summary": []} if has_to_wait else _give_verdict(plan, (), lines, task)


def _with_checks(task: Task, operation: Operation, inputs: Inputs, plan: Plan) -> Plan:
    """Add what a pure planner cannot know, for it lies on the controller."""
    settings = inputs.spec.common
    checks = dict.fromkeys(step.check for each in plan.turns for step in each.steps if step.check)
    findings = [finding for check in checks for finding in check(task, inputs)]
    if Scope.SETTINGS in operation.scope and settings.backup_schedule:
        findings += backup_file.check_encryption(settings, "recipients")
    if inputs.artifacts and operation.warns_of_end_of_life:
        plan = replace(
            plan,
            notes=[*plan.notes, *(note.text for note in support.check_release(inputs.artifacts.version, inputs.now))],
        )
    return plan.with_findings(findings)


def _getting_software(plan: Plan, inputs: Inputs) -> dict[str, NodeContext]:
    if plan.is_refused or not (plan.cluster and inputs.artifacts):
        return {}
    return {host: _context(plan, inputs, own, plan.kept_versions.get(host, "")) for host, own in plan.hosts.items()}


def _context(plan: Plan, inputs: Inputs, own: HostPlan, version: str) -> NodeContext:
    cluster = plan.other_clusters[version] if version else present(plan.cluster)
    return NodeContext(replace(inputs.spec.settings[own.node.host], **cluster.completed), own.node, own.state, cluster)


def _files_of_earlier_legs(plan: Plan, inputs: Inputs) -> Counter[catalog.Artifact]:
    wanted = set()
    for each in (each for each in plan.turns if each.version):
        for host, own in each.plans.items():
            context = _context(plan, inputs, own, each.version)
            for concern in (concern for concern, planned in own.changes.items() if planned):
                wanted |= {(host, file) for file in software.files_for(concern, context, own.changes[concern])}
    return Counter(file for _, file in wanted)


def _with_files(task: Task, plan: Plan, inputs: Inputs, contexts: Mapping[str, NodeContext]) -> Plan:
    """Download and verify every file that will be sent."""
    cluster = present(plan.cluster)
    settings = inputs.spec.common
    to_send = Counter(file for context in contexts.values() for file in set(software.to_send(context)))
    to_send |= _files_of_earlier_legs(plan, inputs)
    to_pull = Counter(file for context in contexts.values() for file in software.from_docker_hub(context).values())
    task.store.put(pulling.WANTED_BY_SEVERAL, {bundle.label(file) for file, count in to_pull.items() if count > 1})
    if settings.share_files:
        # The host that pulls an image needs no archive of it.
        demand = to_send + to_pull - Counter(to_pull.keys())
        # Hosts serve files without TLS.
        shared = [file for file, count in demand.items() if count > 1 and not catalog.is_private(file, settings)]
        task.store.put(delivery.DEMAND, {bundle.label(file): demand[file] for file in shared})
    task.activity = f"downloading or verifying {len(to_send)} files on the controller"
    ready, findings = sourcing.fetch(to_send, cluster.artifacts, settings)
    ca = task.store.get(run_store.NEW_CA) or inputs.states[cluster.ca_holder].ca
    findings = [*findings, *kubeconfig_file.check(settings.kubeconfig_file, ca, former=cluster.known_cas)]
    clusters = {
        version: replace(each, artifacts=sourcing.with_files(each.artifacts, ready))
        for version, each in {"": cluster, **plan.other_clusters}.items()
    }
    return replace(plan.with_findings(findings), cluster=clusters.pop(""), other_clusters=clusters)


def _keep(task: Task, plan: Plan, inputs: Inputs) -> None:
    task.store.put(run_store.PLAN, plan)
    if plan.cluster:
        task.store.put(run_store.CLUSTER, plan.cluster)
    for version, cluster in plan.other_clusters.items():
        task.store.put(run_store.CLUSTER, cluster, version)
    for host, version in plan.kept_versions.items():
        task.store.put(run_store.KEPT_VERSION, version, host)
    for host, node in plan.nodes.items():
        task.store.put(run_store.NODE, node, host)
    for host, own in plan.hosts.items():
        # The plan may know more of a host than the host itself, such as that its member of etcd is damaged.
        if plan.cluster and own.state is not inputs.states[host]:
            task.store.put(run_store.STATE, own.state, host)


def _summary(plan: Plan) -> list[str]:
    return [*(plan.summary or plan_summary.changes(plan)), *plan_summary.order(plan.turns)]


def _judging(plan: Plan, probing_hosts: Sequence[str], lines: list[str]) -> Turn:
    """The turn that gives the verdict, where steps must come before that."""
    run = partial(_give_stored_verdict, probing_hosts, lines)
    verdict = Step("Check for problems", run, on=CONTROLLER, runs_in_check=True, shows=SHOW_THE_PLAN)
    if not probing_hosts:
        return Turn.once(plays.JUDGING, [*plan.preface, verdict])
    probe = Step("Check that the hosts reach each other", probing.try_all, runs_in_check=True)
    return Turn(plays.JUDGING, probing_hosts, [probe, *plan.preface, verdict])


def _give_stored_verdict(probing_hosts: Sequence[str], lines: list[str], task: Task) -> Result:
    return _give_verdict(task.stored(run_store.PLAN), probing_hosts, lines, task)


def _give_verdict(plan: Plan, probing_hosts: Sequence[str], lines: list[str], task: Task) -> Result:
    task.judge([*plan.findings, *probing.findings(task, plan, probing_hosts)])
    with task.job_result() as result:
        result.verdict = "failed"
    if task.store.has(lock_keeper.LOCK):
        task.store.put(journal.IS_UNFINISHED, True)
    stages = task.store.get(run_store.STAGES) or {}
    for each in plan.turns:
        if each.stage:
            stages.setdefault(each.stage, []).extend(each.hosts)
    if plan.cluster:
        stages[Stage.LEADER] = [plan.cluster.leader]
    task.store.put(run_store.STAGES, stages)
    return {"summary": lines}


def _with_closing(plan: Plan, operation: Operation) -> list[Turn]:
    turns = list(plan.turns)
    if not operation.changes_cluster:
        return turns
    shows = "Show the summary" if plan.conclusion else ""
    closing = Step(
        "Unlock the cluster", partial(_close, plan.conclusion), on=CONTROLLER, runs_in_check=True, shows=shows
    )
    if turns and turns[-1].title == FINISH:
        return [*turns[:-1], replace(turns[-1], steps=[*turns[-1].steps, closing])]
    return [*turns, Turn.once(FINISH, [closing])]


def _close(conclusion: Callable[[Task], Sequence[str]] | None, task: Task) -> Result:
    task.store.remove(journal.IS_UNFINISHED)
    lock_keeper.release(task.store)
    return {"summary": list(conclusion(task))} if conclusion else {}
