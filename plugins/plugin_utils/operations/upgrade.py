"""`upgrade`: bring the cluster to another release of Kubernetes, or as far towards it as the user asks."""

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils.shared import calls
from ...module_utils.shared.state import Detail
from ...module_utils.shared.version import Version
from ...module_utils.steps import upgrade as on_host
from ..artifacts.catalog import Artifacts
from ..base.invariants import present
from ..base.problems import Finding, refuse_if_any, warning
from ..controller import sourcing, waypoints
from ..model.observed import Observed
from ..model.scope import Scope
from ..model.upgrade_aim import UpgradeAim
from ..planning import draining, own_versions, plan, plan_summary, upgrade_legs, upgrade_route, upgrade_shares
from ..planning.checks import network_checks, upgrade_checks
from ..planning.turn import Step, Turn
from ..planning.upgrade_legs import Leg
from ..planning.upgrade_route import Direction
from ..running.operation import Operation, Unfinished
from ..tasks import run_store
from ..tasks.task import Task
from ..turns import backing_up, finishing, upgrading
from . import site

# The artifacts of the releases before the target, and what is wrong with the way.
Way = tuple[list[Artifacts], list[Finding]]
_WAY = run_store.Key[Way]("way")


def make(inputs: plan.Inputs) -> plan.Plan:
    if inputs.artifacts is None:
        return plan.Plan(list(inputs.spec.findings))
    observed = inputs.observed
    target = inputs.artifacts.version
    planner = {Direction.ONWARD: _onward, Direction.ON_TRIAL: _on_trial, Direction.WORKERS_BACK: _workers_back}
    made = planner[upgrade_route.direction(observed, target)](inputs, target)
    findings = [*upgrade_checks.check_health(observed), *network_checks.check_before_upgrade(observed)]
    return replace(made, findings=[*findings, *made.findings])


def _onward(inputs: plan.Inputs, target: Version) -> plan.Plan:
    observed = inputs.observed
    ways, of_way = inputs.gathered or ([], [])
    findings = [
        *upgrade_checks.check_versions(observed, target),
        *upgrade_checks.check_earlier_patch(observed, target),
        *upgrade_checks.check_apis(observed, target),
        *of_way,
    ]
    if [way.version.minor for way in ways] != upgrade_route.minors(observed, target):
        return plan.Plan([*inputs.spec.findings, *findings, *upgrade_checks.check_way(of_way, target)])
    legs, of_legs = upgrade_legs.make(replace(inputs, upgrade=UpgradeAim(ends_trial=True)), ways)
    made = _of_legs(legs, [*findings, *of_legs], observed)
    if made.turns and _needs_backup(legs, observed, target):
        made = _with_backup(made, observed)
    return made


def _on_trial(inputs: plan.Inputs, target: Version) -> plan.Plan:
    """To the masters a trial is a changed setting."""
    observed = inputs.observed
    if findings := list(upgrade_checks.check_trial(observed, target)):
        return plan.Plan([*inputs.spec.findings, *findings])
    spec = replace(inputs.spec, in_play=inputs.spec.in_play & set(inputs.spec.roster.control_plane))
    of_masters = replace(inputs, spec=spec, scope=Scope.CERTIFICATES | Scope.SETTINGS, upgrade=UpgradeAim(trial=target))
    made = site.make(own_versions.at_version_of_masters(of_masters))
    has_begun = own_versions.on_trial(observed)
    return _with_backup(made, observed) if made.hosts and spec.common.upgrade_backup and not has_begun else made


def _workers_back(inputs: plan.Inputs, target: Version) -> plan.Plan:
    observed = inputs.observed
    findings = list(upgrade_checks.check_way_back(observed, target))
    held = upgrade_route.kubelets(observed)
    workers = [host for host in observed.in_play if not observed.nodes[host].master]
    # One that is further behind is brought up to that release.
    going = [host for host in workers if own_versions.recorded(observed.states[host]) != target]
    going += [host for host in workers if host not in going and upgrade_shares.is_half_done(observed, host)]
    if any(finding.fatal for finding in findings) or not going:
        return plan.Plan([*inputs.spec.findings, *findings], summary=[f"No worker needs to go back to {target}."])
    spec = replace(inputs.spec, in_play=frozenset(going))
    of_workers = replace(inputs, spec=spec, upgrade=UpgradeAim(takes_workers_back=True))
    leg = upgrade_legs.to_target(of_workers, held, going)
    return _of_legs([leg], [*findings, *leg.draft.plan.findings], of_workers.observed)


def _of_legs(legs: Sequence[Leg], findings: list[Finding], observed: Observed) -> plan.Plan:
    made = replace(legs[-1].draft.plan, findings=findings)
    if not all(leg.draft.plan.hosts for leg in legs):
        # With no plan, because something else is wrong, every node in the run counts.
        names = [observed.nodes[host].name for host in observed.in_play if upgrade_shares.drains(observed)]
        return plan.Plan([*findings, *draining.check(observed, names)], made.probes)
    kubelets = [own for leg in legs for own in leg.draft.plan.hosts.values()]
    drained = list(dict.fromkeys(own.node.name for own in kubelets if own.changes.get("drain")))
    made = made.with_findings(draining.check(observed, drained))
    if upgrade_shares.has_hooks(observed.spec.common) and not any(leg.moving for leg in legs):
        text = "No node changes, so your tasks do not run. maintain.yml runs tasks on every host."
        made = made.with_findings([warning(None, text)])
    return replace(
        made,
        turns=[*upgrading.turns(legs, observed), finishing.turn(made, observed.spec.common)],
        other_clusters={str(leg.version): present(leg.draft.plan.cluster) for leg in legs[:-1]},
        notes=[*plan_summary.of_way([leg.version for leg in legs]), *made.notes],
        conclusion=finishing.conclusion,
    )


def _with_backup(made: plan.Plan, observed: Observed) -> plan.Plan:
    masters, findings = backing_up.sources(observed)
    turns: list[Turn] = [backing_up.turn(masters, observed.spec.common), *made.turns]
    return replace(made.with_findings(findings), turns=turns)


def _needs_backup(legs: Sequence[Leg], observed: Observed, version: Version) -> bool:
    """The backup is the way back, so it is taken once, while all is as it was."""
    draft = legs[-1].draft
    is_marked = any(state.upgrading for state in observed.states.values())
    arrived = {host for host, state in observed.states.items() if own_versions.recorded(state) == version}
    has_begun = is_marked or (arrived & set(observed.joined_masters) and set(observed.in_play) - arrived)
    changes_masters = any(own.node.master and own.verb != "keep" for own in draft.plan.hosts.values())
    is_at_stake = changes_masters or draft.members or any(draft.plan.cluster_changes.values())
    return bool(is_at_stake and observed.spec.common.upgrade_backup and not has_begun)


def _finding_the_way(inputs: plan.Inputs) -> list[Step]:
    """A bundle lists its release's images. Otherwise that kubeadm does, on the first master that has answered."""
    observed = inputs.observed
    artifacts = inputs.artifacts
    if not (artifacts and observed.joined_masters):
        return []
    if upgrade_route.direction(observed, artifacts.version) is Direction.ON_TRIAL:
        return []
    is_known = plan.with_kubeadm_images(artifacts, inputs.states).kubeadm_images
    if is_known and not upgrade_route.minors(observed, artifacts.version):
        return []
    return [
        Step(
            "Find the releases on the way, and their images",
            _find_way,
            on=observed.joined_masters[0],
            runs_in_check=True,
        )
    ]


def _find_way(task: Task) -> None:
    inputs = task.inputs()
    observed = inputs.observed
    target = plan.with_kubeadm_images(present(inputs.artifacts), inputs.states)
    minors = upgrade_route.minors(observed, target.version)
    running = [upgrade_route.control_plane(observed.states[host]) for host in observed.joined_masters]
    arches = {state.arch for state in inputs.states.values() if state.arch}
    ways, findings = waypoints.find(minors, target, task.settings, running, arches) if minors else ([], [])
    # Nothing is downloaded for a way that the plan refuses.
    if not any(finding.fatal for finding in findings):
        ways = [_with_images(task, way) for way in ways]
        task.store.put(run_store.ARTIFACTS, _with_images(task, target))
    task.store.put(_WAY, (ways, findings))


def _with_images(task: Task, artifacts: Artifacts) -> Artifacts:
    kubeadm = artifacts.binary("kubeadm", task.stored(run_store.STATE, task.host).arch)
    if artifacts.kubeadm_images or not kubeadm:
        return artifacts
    ready, findings = sourcing.fetch([kubeadm], artifacts, task.settings)
    refuse_if_any(findings)
    source = task.send(ready[0].path, "kubeadm")
    request = calls.NewKubeadm(name=str(kubeadm), version=kubeadm.version, sha256=ready[0].sha256, source=source)
    return replace(artifacts, kubeadm_images=tuple(task.call(on_host.list_images, request)))


def _with_way(task: Task, inputs: plan.Inputs) -> plan.Inputs:
    return replace(inputs, gathered=task.store.get(_WAY))


OPERATION = Operation(
    make,
    Scope.CERTIFICATES | Scope.SETTINGS | Scope.KUBERNETES_VERSION | Scope.OTHER_VERSIONS,
    may_follow=Unfinished.UPGRADE,
    needs_artifacts=True,
    reports_problems_together=True,
    warns_of_end_of_life=True,
    observes=(Detail.ETCD, Detail.VERSION_AND_NETWORK, Detail.BUDGETS_AND_APIS, Detail.FRAGILE_PODS),
    reading_steps=_finding_the_way,
    gather=_with_way,
    is_for_joined_hosts=True,
)
