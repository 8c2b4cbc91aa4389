"""`upgrade`: what `site` would do for the new version, in an order that keeps the skew policy.

Images come first, everywhere. Then each master's control plane, and only then the kubelets, since a kubelet reaches all
API servers and may be newer than none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...module_utils.shared import calls, layout
from ...module_utils.shared.state import Detail
from ...module_utils.shared.version import Version
from ...module_utils.steps import upgrade as on_host
from ..base.changes import Change
from ..base.invariants import present
from ..base.problems import refuse_if_any, warning
from ..controller import sourcing
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.context import Cluster
from ..planning import draining, fixed_settings, grounds, host_plan, node_plans, plan
from ..planning.checks import network_checks, upgrade_checks
from ..planning.draft import Draft
from ..planning.turn import Step, Turn
from ..running.operation import Operation, Unfinished
from ..settings.table import Settings
from ..tasks import run_store
from ..tasks.task import Task
from ..turns import backing_up, finishing, preparing, proving, rollout, storing, transitions
from ..turns import draining as out_of_service

_CONTROL_BINARIES = ("kubeadm ", "kubectl ")


class _Shares(NamedTuple):
    """One node's turns."""

    images: host_plan.HostPlan
    control_plane: host_plan.HostPlan
    kubelet: host_plan.HostPlan


def make(inputs: plan.Inputs) -> plan.Plan:
    artifacts = inputs.artifacts
    spec = inputs.spec
    if artifacts is None:
        return plan.Plan(list(spec.findings))
    observed = inputs.observed
    findings = [
        *upgrade_checks.check_versions(observed, artifacts.version),
        *upgrade_checks.check_etcd(observed, plan.with_kubeadm_images(artifacts, inputs.states).kubeadm_images),
        *upgrade_checks.check_health(observed),
        *upgrade_checks.check_apis(observed, artifacts.version),
        *network_checks.check_before_upgrade(observed),
    ]
    draft = node_plans.make(inputs)
    if not draft.plan.hosts:
        # With no plan, because something else is wrong, every node in the run counts.
        names = [observed.nodes[host].name for host in observed.in_play if _drains(observed)]
        return replace(draft.plan, findings=[*findings, *draining.check(observed, names), *draft.plan.findings])

    shares = {host: _split(draft, host, observed) for host in observed.in_play}
    draft = draft.with_hosts({host: own.kubelet for host, own in shares.items()})
    hosts = draft.plan.hosts
    findings += draining.check(observed, [own.node.name for own in hosts.values() if own.changes.get("drain")])
    if _has_hooks(spec.common) and all(own.verb == "keep" for own in hosts.values()):
        text = "No node changes, so your tasks do not run. maintain.yml runs tasks on every host."
        findings.append(warning(None, text))
    turns = _turns(draft, shares, observed)
    if _needs_backup(draft, observed, artifacts.version):
        masters, of_backup = backing_up.sources(observed)
        findings += of_backup
        turns.insert(0, backing_up.turn(masters, spec.common))
    return replace(draft.plan, findings=findings + draft.plan.findings, turns=turns, conclusion=finishing.conclusion)


def _turns(draft: Draft, shares: Mapping[str, _Shares], observed: Observed) -> list[Turn]:
    made = draft.plan
    cluster = present(made.cluster)
    hosts = made.hosts
    settings = observed.spec.common
    # What an interrupted run left half done is finished before anything else is touched.
    order = [host for host in shares if hosts[host].verb != "keep"]
    order.sort(
        key=lambda host: (not draining.is_cordoned(observed, hosts[host].node.name), not hosts[host].state.upgrading)
    )
    images = {host: shares[host].images for host in order if shares[host].images.all_changes}
    control = {host: shares[host].control_plane for host in order if shares[host].control_plane.all_changes}
    control_order = rollout.most_urgent_first(list(control), control)
    expected = {
        host: own.work.inputs[layout.API_SERVER]
        for host, own in control.items()
        if layout.API_SERVER in own.work.inputs
    }
    turns = [
        transitions.opening("Run the balancers that an adopted cluster moves to", cluster, draft.opening),
        Turn("Add the images, before anything is replaced", list(images), [preparing.IMAGES], images),
        *rollout.members_one_at_a_time("Upgrade etcd on its dedicated hosts, one at a time", cluster, draft.members),
        *rollout.one_at_a_time("Upgrade the control planes, one at a time", cluster, control_order, control),
        proving.turn(grounds.Ground.API_IS_UPGRADED, expected, cluster.leader),
        Turn.once("Upgrade the stored configuration, kube-proxy and the network", [storing.store(made)]),
    ]
    alone, batches = out_of_service.groups(observed, order)
    for group in alone:
        turns += _node_turns("Upgrade the masters' kubelets, one at a time", group, hosts, cluster, settings)
    for group in batches:
        turns += _node_turns("Upgrade the workers, in batches", group, hosts, cluster, settings)
    return [*turns, finishing.turn(made, settings)]


def _node_turns(
    title: str, group: Sequence[str], hosts: Mapping[str, host_plan.HostPlan], cluster: Cluster, settings: Settings
) -> list[Turn]:
    """The user's own tasks may do anything to a node, such as reboot it."""
    before = out_of_service.users_tasks(
        "Run your tasks before the node", "upgrade_before_node", settings.upgrade_before_node
    )
    after = out_of_service.users_tasks(
        "Run your tasks after the node", "upgrade_after_node", settings.upgrade_after_node
    )
    return [
        Turn(title, group, before, hosts, may_stop_anything=True),
        Turn(title, group, [out_of_service.drain(cluster.leader)], hosts),
        rollout.together(title, cluster, group, hosts),
        Turn(title, group, after, hosts, may_stop_anything=True),
        Turn(title, group, [out_of_service.uncordon(cluster.leader), out_of_service.RECORD_VERSION], hosts),
    ]


def _has_hooks(settings: Settings) -> bool:
    return bool(settings.upgrade_before_node or settings.upgrade_after_node)


def _drains(observed: Observed) -> bool:
    return observed.spec.common.upgrade_drain and draining.is_possible(observed)


def _split(draft: Draft, host: str, observed: Observed) -> _Shares:
    whole = draft.plan.hosts[host]
    context = draft.contexts[host]
    images, rest = host_plan.split(whole, context, {"images": whole.changes["images"]})
    control_plane = whole.only(())
    if context.node.master:
        binaries = [change for change in whole.changes["programs"] if change.subject.startswith(_CONTROL_BINARIES)]
        pods = {pod: digest for pod, digest in whole.work.inputs.items() if pod in layout.STATIC_PODS}
        files = [file for file in whole.work.files if not file.path.startswith(layout.UNIT_DIR)]
        work = replace(whole.work, files=files, inputs=pods, kubelet="")
        control_plane, rest = host_plan.split(rest, context, {"programs": binaries}, work)

    state = context.state
    fixed = fixed_settings.of(context.settings, context.cluster.artifacts)
    is_behind = state.record and any(state.record.fixed[key] != fixed[key] for key in ("version", "etcd_version"))
    is_half_done = state.upgrading or draining.is_cordoned(observed, context.node.name)
    is_due = bool(whole.verb != "keep" or is_behind or is_half_done)
    replaced = {change.subject.split()[0] for change in rest.changes["programs"]}
    disturbs_pods = replaced & {"kubelet", "containerd", "cri-o"} or (is_due and _has_hooks(context.settings))
    changes = {
        **rest.changes,
        **draining.changes(observed, context.node.name, drains=_drains(observed) and bool(disturbs_pods)),
    }
    if is_due:
        changes["record"] = [Change("record", f"version {fixed['version']}")]
    return _Shares(images, control_plane, replace(rest, verb="upgrade" if is_due else "keep", changes=changes))


def _needs_backup(draft: Draft, observed: Observed, version: Version) -> bool:
    """The backup is the way back, so it is taken once, while all is as it was."""
    is_marked = any(state.upgrading for state in observed.states.values())
    arrived = {host for host in observed.states if set(upgrade_checks.versions(observed, host)) == {version}}
    has_begun = is_marked or (arrived & set(observed.joined_masters) and set(observed.in_play) - arrived)
    changes_masters = any(own.node.master and own.verb != "keep" for own in draft.plan.hosts.values())
    is_at_stake = changes_masters or draft.members or any(draft.plan.cluster_changes.values())
    return bool(is_at_stake and observed.spec.common.upgrade_backup and not has_begun)


def _listing_images(inputs: plan.Inputs) -> list[Step]:
    """A bundle lists the new version's images. Otherwise the new kubeadm does, on the first node that has answered."""
    artifacts = inputs.artifacts
    for host in (*inputs.spec.roster.masters, *inputs.spec.roster.nodes):
        state = inputs.states.get(host)
        if not (artifacts and state and state.record and artifacts.binary("kubeadm", state.arch)):
            continue
        is_known = plan.with_kubeadm_images(artifacts, inputs.states).kubeadm_images
        # The plan refuses a larger step, so nothing is downloaded for it.
        if not is_known and upgrade_checks.is_one_step(Version.of(state.record.fixed["version"]), artifacts.version):
            return [Step("Ask the new kubeadm for its images", _list_images, on=host, runs_in_check=True)]
    return []


def _list_images(task: Task) -> None:
    artifacts = task.stored(run_store.ARTIFACTS)
    kubeadm = present(artifacts.binary("kubeadm", task.stored(run_store.STATE, task.host).arch))
    ready, findings = sourcing.fetch([kubeadm], artifacts, task.settings)
    refuse_if_any(findings)
    source = task.send(ready[0].path, "kubeadm")
    request = calls.NewKubeadm(name=str(kubeadm), version=kubeadm.version, sha256=ready[0].sha256, source=source)
    images = task.call(on_host.list_images, request)
    task.store.put(run_store.ARTIFACTS, replace(artifacts, kubeadm_images=tuple(images)))


OPERATION = Operation(
    make,
    Scope.CERTIFICATES | Scope.SETTINGS | Scope.KUBERNETES_VERSION | Scope.OTHER_VERSIONS,
    may_follow=Unfinished.UPGRADE,
    needs_artifacts=True,
    reports_problems_together=True,
    warns_of_end_of_life=True,
    observes=(Detail.ETCD, Detail.VERSION_AND_NETWORK, Detail.BUDGETS_AND_APIS, Detail.FRAGILE_PODS),
    reading_steps=_listing_images,
    is_for_joined_hosts=True,
)
