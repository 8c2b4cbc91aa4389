"""The plan of `maintain`: each host in turn is drained, patched and rebooted."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from ...module_utils.shared import etcd_members
from ..base.changes import Change
from ..base.problems import Finding, some, warning
from ..model.observed import Observed
from ..model.stages import Stage
from ..node.context import Cluster
from ..planning import draining, etcd_hosts, fixed_settings, plan
from ..planning.checks import drain_checks, membership, upgrade_checks
from ..planning.host_plan import NO_WORK, HostPlan
from ..planning.plan import Inputs, Plan

REBOOT = Change("reboot", "the host")
# After that, what an unfinished run did to a host no longer stands for this one's work.
_RESUMABLE = timedelta(days=7)


def make(inputs: Inputs) -> Plan:
    spec, findings = membership.joined_only(inputs.spec, inputs.states)
    if any(finding.fatal for finding in findings):
        return Plan([*spec.findings, *findings])
    observed = replace(inputs, spec=spec).observed.as_recorded()
    everyone = observed.everyone
    hosts = {host: _of_host(everyone, host, inputs.now) for host in everyone.in_play}
    order = [host for host, planned in hosts.items() if planned.verb != "keep"]
    # The one that an interrupted run left drained is finished first.
    order.sort(key=lambda host: not draining.is_cordoned(observed, hosts[host].node.name))
    findings += [*spec.findings, *membership.check_one_cluster(observed), *_check(everyone, order)]
    findings += drain_checks.check(observed, [hosts[host].node.name for host in order if hosts[host].changes["drain"]])
    if done := [host for host in hosts if host not in order and _is_done(everyone, host, inputs.now)]:
        findings.append(warning(None, f"This goes on from a run that stopped, and had finished {some(done)}."))
    leader = next(iter(observed.joined_masters))
    cluster = Cluster(
        fixed_settings.recorded_artifacts(observed.states[leader]),
        observed.backends(),
        leader,
        leader,
        is_new_cluster=False,
        completed=plan.completed_settings(spec),
        etcd_hosts=etcd_hosts.addresses(observed),
        present_masters=() if observed.is_stacked else observed.present_masters(),
        has_own_network=observed.has_ready_node,
    )
    stages = {
        **draining.turns(observed, hosts, order),
        Stage.LEADER: [leader],
        Stage.FINISHING: [host for host in hosts if host in order or hosts[host].state.maintained],
        Stage.FINAL_HOST: list(hosts)[:1],
    }
    return Plan(findings, {}, cluster, everyone.nodes, hosts, stages)


def _is_done(observed: Observed, host: str, now: datetime) -> bool:
    return now.timestamp() - observed.states[host].maintained < _RESUMABLE.total_seconds()


def _of_host(observed: Observed, host: str, now: datetime) -> HostPlan:
    node, state, settings = observed.nodes[host], observed.states[host], observed.spec.common
    updates = state.upkeep["updates"] if state.upkeep else []
    changes = {
        "tasks": [Change("run", "your tasks")] * bool(settings.maintain_tasks),
        "update": [Change("update", "the packages", reason=some(updates, 20))] * bool(updates),
    }
    is_asked = settings.maintain_reboot == "auto" and state.upkeep and state.upkeep["must_reboot"]
    maybe = [Change("reboot", "if that calls for it")] * (settings.maintain_reboot == "auto" and any(changes.values()))
    changes["reboot"] = [REBOOT] if is_asked or settings.maintain_reboot == "always" else maybe
    is_cordoned = node.is_node and draining.is_cordoned(observed, node.name)
    if not is_cordoned and (_is_done(observed, host, now) or not any(changes.values())):
        return HostPlan(node, state, "keep", {}, NO_WORK)
    drains = draining.changes(observed, node.name, drains=node.is_node and draining.is_possible(observed))
    return HostPlan(node, state, "maintain", {"drain": drains["drain"], **changes, **drains}, NO_WORK)


def _check(observed: Observed, order: list[str]) -> Iterable[Finding]:
    spec, live = observed.spec, observed.live
    if left := [host for host in spec.roster.load_balancers if host in spec.in_play and host not in observed.nodes]:
        yield warning(None, f"The load balancers {some(left)} are left alone. Patch them yourself, one at a time.")
    for host in (host for host in observed.unreachable if host in spec.in_play and host in observed.nodes):
        advice = "remove it" if observed.nodes[host].master else "leave it out with --limit"
        yield Finding(host, f"it is unreachable. Bring it back, or {advice}.")
    for host, state in observed.states.items():
        if state.upkeep and state.upkeep["trouble"]:
            yield Finding(host, f"its updates cannot be listed. Repair its repositories. {state.upkeep['trouble']}")
    if live is None:
        yield Finding(None, "No API server is ready, so no node can be drained. Run status.yml for the cause.")
        return
    apis = {observed.nodes[host].ip: bool(observed.states[host].cluster) for host in observed.joined_masters}
    waiting = [host for host in order if draining.is_cordoned(observed, observed.nodes[host].name)]
    for host in order:
        node, state = observed.nodes[host], observed.states[host]
        seen = live.nodes.get(node.name) if node.is_node else None
        if (
            seen
            and not (seen.ready or seen.drained)
            and state.record
            and upgrade_checks.has_network(observed, state.record)
        ):
            yield Finding(host, "it is not Ready. Repair it first, or leave it out with --limit.")
        # One that is still drained comes first, and may be what ails the others.
        is_gated = (node.master or node.has_member) and not waiting
        if is_gated and (
            reasons := etcd_members.obstacles(observed.members, node.ip, apis, stops_etcd=True, joins=False)
        ):
            yield Finding(host, f"it cannot be taken out while {'; '.join(reasons)}. Repair or remove that first.")
