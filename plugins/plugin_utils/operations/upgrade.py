"""The plan of `upgrade`: that of `site` for the new version, in three turns.

Images come first, everywhere. Then each master's control plane, and only then the kubelets, since a kubelet reaches all
API servers and may be newer than none.
"""

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.version import Version
from ..base.changes import Change
from ..base.problems import warning
from ..model.observed import Observed
from ..model.stages import Stage, Stages
from ..node.context import NodeContext
from ..planning import draining, fixed_settings, host_plan, plan
from ..planning.checks import drain_checks, membership, network_checks, upgrade_checks
from ..planning.grounds.turns import Ground
from ..planning.host_plan import HostPlan
from ..planning.plan import Inputs, Plan
from . import site

_CONTROL_BINARIES = ("kubeadm ", "kubectl ")


def make(inputs: Inputs) -> Plan:
    states, artifacts = inputs.states, inputs.artifacts
    spec, findings = membership.joined_only(inputs.spec, states)
    if artifacts is None or any(finding.fatal for finding in findings):
        return Plan([*spec.findings, *findings])
    inputs = replace(inputs, spec=spec)
    observed = inputs.observed
    findings += [
        *upgrade_checks.check_versions(observed, artifacts.version),
        *upgrade_checks.check_etcd(observed, plan.with_kubeadm_images(artifacts, states).kubeadm_images),
        *upgrade_checks.check_health(observed),
        *upgrade_checks.check_apis(observed, artifacts.version),
        *network_checks.check_before_upgrade(observed),
    ]
    base = site.make(inputs)
    hosts = {}
    for host, whole in base.hosts.items():
        assert base.cluster
        settings = replace(spec.settings[host], **base.cluster.completed)
        context = NodeContext(settings, whole.node, whole.state, base.cluster)
        hosts[host] = _split(whole, context, observed) if whole.node.is_node else whole
    drained = [planned.node.name for planned in hosts.values() if planned.changes.get("drain")]
    # With no plan, because something else is wrong, every node in the run counts.
    may_drain = drained if hosts else [observed.nodes[host].name for host in observed.in_play if _drains(observed)]
    findings += drain_checks.check(observed, may_drain)
    has_hooks = spec.common.upgrade_before_node or spec.common.upgrade_after_node
    if has_hooks and hosts and all(planned.verb == "keep" for planned in hosts.values()):
        findings.append(
            warning(None, "No node changes, so your tasks do not run. maintain.yml runs tasks on every host.")
        )
    stages = {**base.stages, **_stages(observed, hosts, base, artifacts.version)}
    # Load balancers are left to `site`.
    planned = replace(base, findings=findings + base.findings, hosts=hosts, stages=stages, balancer_changes={})
    return _with_proof(planned)


def _with_proof(plan: Plan) -> Plan:
    """The nodes' own turns rely on those of the control planes."""
    ground = Ground.API_IS_UPGRADED
    inputs = {host: plan.hosts[host].parts["control_plane"].work.inputs for host in plan.stages[Stage.CONTROL_PLANES]}
    expected = {host: own[layout.API_SERVER] for host, own in inputs.items() if layout.API_SERVER in own}
    if not expected:
        return plan
    hosts = {host: replace(own, grounds=(ground,)) for host, own in plan.hosts.items()}
    return replace(plan, hosts=hosts, stages={**plan.stages, ground.stage: list(expected)}, proofs={ground: expected})


def _drains(observed: Observed) -> bool:
    return observed.spec.common.upgrade_drain and draining.is_possible(observed)


def _split(whole: HostPlan, context: NodeContext, observed: Observed) -> HostPlan:
    state, name, work = context.state, context.node.name, whole.work
    rest = host_plan.split(whole, context, "images", {"images": whole.changes["images"]})
    if context.node.master:
        binaries = [change for change in whole.changes["programs"] if change.subject.startswith(_CONTROL_BINARIES)]
        pods = {pod: digest for pod, digest in work.inputs.items() if pod in layout.STATIC_PODS}
        files = [file for file in work.files if not file.path.startswith(layout.UNIT_DIR)]
        early = replace(work, files=files, inputs=pods, kubelet="")
        rest = host_plan.split(rest, context, "control_plane", {"programs": binaries}, early)
    fixed = fixed_settings.of(context.settings, context.cluster.artifacts)
    is_behind = state.record is not None and any(
        state.record.fixed[key] != fixed[key] for key in ("version", "etcd_version")
    )
    is_due = whole.verb != "keep" or is_behind or bool(state.upgrading) or draining.is_cordoned(observed, name)
    # The user's own tasks may do anything to a node, such as reboot it.
    has_hooks = bool(context.settings.upgrade_before_node or context.settings.upgrade_after_node)
    replaced = {change.subject.split()[0] for change in rest.changes["programs"]}
    drains = _drains(observed) and bool(replaced & {"kubelet", "containerd", "cri-o"} or (is_due and has_hooks))
    more = {
        **draining.changes(observed, name, drains=drains),
        "record": [Change("record", f"version {fixed['version']}")] * is_due,
    }
    return replace(rest, verb="upgrade" if is_due else "keep", changes={**rest.changes, **more})


def _stages(observed: Observed, hosts: Mapping[str, HostPlan], base: Plan, version: Version) -> Stages:
    # What an interrupted run left half done is finished before anything else is touched.
    order = sorted(
        (host for host, planned in hosts.items() if planned.verb != "keep" and planned.node.is_node),
        key=lambda host: (not draining.is_cordoned(observed, hosts[host].node.name), not hosts[host].state.upgrading),
    )
    masters = [host for host in order if hosts[host].node.master]
    control = sorted(
        (host for host in masters if "control_plane" in hosts[host].parts),
        key=lambda host: (hosts[host].state.cluster is not None, len(hosts[host].state.components)),
    )
    # The backup is the way back, so it is taken once, while all is as it was.
    marked = any(state.upgrading for state in observed.states.values())
    arrived = {host for host in observed.states if set(upgrade_checks.versions(observed, host)) == {version}}
    begun = marked or bool(arrived & set(observed.joined_masters) and set(observed.in_play) - arrived)
    at_stake = masters or base.stages.get(Stage.ETCD_HOSTS) or any(base.cluster_changes.values())
    backs_up = at_stake and observed.spec.common.upgrade_backup and not begun
    return {
        Stage.BACKING_UP: base.stages.get(Stage.FINAL_HOST, []) if backs_up else [],
        Stage.FETCHING: [host for host in order if "images" in hosts[host].parts],
        Stage.CONTROL_PLANES: control,
        **draining.turns(observed, hosts, order),
    }
