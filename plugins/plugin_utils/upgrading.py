"""The plan of `upgrade`: that of `site` for the new version, in three turns.

Images come first, everywhere. Then each master's control plane, and only then the kubelets, since a kubelet reaches all
API servers and may be newer than none.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from ..module_utils import layout
from . import fixed_settings, host_plan, membership, network_checks, plan, upgrade_checks
from .changes import Change
from .host_plan import HostPlan
from .inventory import Spec
from .kinds import Version
from .membership import Survey
from .plan import Plan
from .state import HostState
from .supply import Supply
from .target import Target

_CONTROL_PROGRAMS = ("kubeadm ", "kubectl ")


def make(
    spec: Spec,
    states: Mapping[str, HostState],
    silent: Mapping[str, str],
    supply: Supply | None,
    now: datetime,
    new_password: str = "",
) -> Plan:
    spec, findings = membership.joined_only(spec, states)
    if supply is None or any(each.fatal for each in findings):
        return Plan([*spec.findings, *findings], {})
    survey = membership.survey(spec, states, silent)[0]
    findings += [
        *upgrade_checks.check_versions(survey, supply.version),
        *upgrade_checks.check_etcd(survey, plan.with_kubeadm_images(supply, states).kubeadm_images),
        *upgrade_checks.check_health(survey),
        *upgrade_checks.check_apis(survey, supply.version),
        *network_checks.check_before_upgrade(survey),
    ]
    made = plan.make(spec, states, silent, supply, now, new_password, "upgrade")
    hosts = {}
    for host, whole in made.hosts.items():
        assert made.cluster
        target = Target(replace(spec.settings[host], **made.cluster.completed), whole.node, whole.state, made.cluster)
        hosts[host] = _in_turns(whole, target, survey)
    draining = [each.node.name for each in hosts.values() if each.changes["drain"]]
    # With no plan, because something else is wrong, every node in the run counts.
    suspects = draining if hosts else [survey.nodes[host].name for host in survey.playing if _drains(survey)]
    findings += upgrade_checks.check_budgets(survey, suspects)
    stages = {**made.stages, **_stages(survey, hosts, made, supply.version)}
    # Load balancers are left to `site`.
    return replace(made, findings=findings + made.findings, hosts=hosts, stages=stages, front_changes={})


def _drains(survey: Survey) -> bool:
    """On a cluster of one node the pods have nowhere to go."""
    return survey.spec.common.upgrade_drain and len(survey.live.nodes if survey.live else survey.nodes) > 1


def _in_turns(whole: HostPlan, target: Target, survey: Survey) -> HostPlan:
    state, name, work = target.state, target.node.name, whole.work
    made = host_plan.split(whole, target, "images", {"images": whole.changes["images"]})
    if target.node.master:
        programs = [each for each in whole.changes["programs"] if each.subject.startswith(_CONTROL_PROGRAMS)]
        pods = {pod: digest for pod, digest in work.inputs.items() if pod in layout.STATIC_PODS}
        made = host_plan.split(
            made, target, "control_plane", {"programs": programs}, replace(work, inputs=pods, kubelet="")
        )
    fixed = fixed_settings.of(target.settings, target.cluster.supply)
    node = survey.live.nodes.get(name) if survey.live else None
    drained = bool(node and node.drained)
    is_behind = state.record is not None and any(
        state.record.fixed[key] != fixed[key] for key in ("version", "etcd_version")
    )
    is_due = whole.verb != "keep" or is_behind or bool(state.upgrading) or drained
    # The user's own tasks may do anything to a node, such as reboot it.
    has_hooks = bool(target.settings.upgrade_before_node or target.settings.upgrade_after_node)
    replaced = {each.subject.split()[0] for each in made.changes["programs"]}
    drains = _drains(survey) and bool(replaced & {"kubelet", "containerd", "cri-o"} or (is_due and has_hooks))
    is_users_cordon = bool(node and node.marks["spec"].get("unschedulable")) and not drained
    more = {
        "drain": [Change("drain", name)] * drains,
        "uncordon": [Change("uncordon", name)] * (drained or (drains and not is_users_cordon)),
        "record": [Change("record", f"version {fixed['version']}")] * is_due,
    }
    return replace(made, verb="upgrade" if is_due else "keep", changes={**made.changes, **more})


def _stages(survey: Survey, hosts: Mapping[str, HostPlan], made: Plan, version: Version) -> dict[str, list[str]]:
    # What an interrupted run left half done is finished before anything else is touched.
    cordoned = [name for name, node in survey.live.nodes.items() if node.drained] if survey.live else []
    order = sorted(
        (host for host, each in hosts.items() if each.verb != "keep"),
        key=lambda host: (hosts[host].node.name not in cordoned, not hosts[host].state.upgrading),
    )
    masters = [host for host in order if hosts[host].node.master]
    control = sorted(
        (host for host in masters if "control_plane" in hosts[host].parts),
        key=lambda host: (hosts[host].state.cluster is not None, len(hosts[host].state.components)),
    )
    # The backup is the way back, so it is taken once, while all is as it was.
    marked = any(state.upgrading for state in survey.states.values())
    arrived = {host for host in survey.states if set(upgrade_checks.versions(survey, host)) == {version}}
    begun = marked or bool(arrived & set(survey.joined_masters) and set(survey.playing) - arrived)
    at_stake = masters or any(made.cluster_changes.values())
    return {
        "backing_up": made.stages.get("closer", [])
        if at_stake and survey.spec.common.upgrade_backup and not begun
        else [],
        "fetching": [host for host in order if "images" in hosts[host].parts],
        "control_planes": control,
        "upgrading_masters": masters,
        "upgrading_workers": [host for host in order if not hosts[host].node.master],
    }
