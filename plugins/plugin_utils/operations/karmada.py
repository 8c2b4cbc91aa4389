"""The plan for Slipway's own cluster as the host: a master to act through, and the images from the bundle."""

from collections.abc import Iterable
from dataclasses import replace

from ..base.problems import Finding
from ..karmada import instance
from ..model.inventory import Spec
from ..model.stages import Stage
from ..planning.checks import membership
from ..planning.plan import Inputs, Plan
from ..settings.table import Settings
from . import site


def is_elsewhere(settings: Settings) -> bool:
    return bool(settings.karmada_host_kubeconfig)


def check_install(spec: Spec) -> Iterable[Finding]:
    return () if spec.invalid else instance.check(instance.Instance(spec.common, {}))


def check_removal(spec: Spec) -> Iterable[Finding]:
    if spec.common.confirm != spec.common.karmada_name:
        advice = f"To remove it, add -e slipway_confirm={spec.common.karmada_name}."
        yield Finding(None, f"slipway_confirm must be the instance's name. {advice}")


def make(inputs: Inputs) -> Plan:
    """With no artifacts, as for a removal, no image is needed."""
    spec, findings = membership.joined_only(inputs.spec, inputs.states)
    observed, artifacts = replace(inputs, spec=spec).observed, inputs.artifacts
    if observed.joined_masters and observed.live is None:
        findings.append(Finding(None, "No reachable master has a ready API server. Repair the cluster with site.yml."))
    leader = observed.joined_masters[:1]
    stages = {
        Stage.LEADER: leader,
        Stage.KARMADA: [host for host in leader if host in spec.in_play] or observed.in_play[:1],
    }
    if artifacts is None or any(finding.fatal for finding in findings):
        return Plan(findings, stages=stages)
    plan = site.make(replace(inputs, spec=spec.with_settings(karmada=True)))
    hosts = {
        host: replace(host_plan, verb="update" if images else "keep", changes={"images": images}, parts={})
        for host, host_plan in plan.hosts.items()
        if host_plan.node.is_node
        for images in [host_plan.changes["images"] if artifacts.offline else []]
    }
    return Plan(
        findings + plan.findings,
        {},
        plan.cluster and replace(plan.cluster, completed={**plan.cluster.completed, "karmada": True}),
        plan.nodes,
        hosts,
        stages | {Stage.FETCHING: [host for host, host_plan in hosts.items() if host_plan.verb != "keep"]},
    )
