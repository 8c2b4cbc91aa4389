"""The members of etcd that have turns of their own: those apart from the masters, and those that are damaged."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from urllib.parse import urlsplit

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.state import HostState
from ..base import changes
from ..base.changes import Change
from ..base.problems import Finding, warning
from ..model.observed import Observed
from ..model.scope import Scope
from ..node import etcd_service, node_config, software, system
from ..node.context import Cluster, NodeContext
from .draft import Draft
from .host_plan import NO_WORK, HostPlan, MemberStep, Waiver

_PREPARATION = ("system", "programs", "images", *software.OF_ETCD_HOSTS)
REPLACING = "replace"


def addresses(observed: Observed) -> tuple[str, ...] | None:
    """The members that are there, whatever the inventory and --limit say, and those that join now."""
    if observed.is_stacked:
        return None
    everyone = observed.everyone
    members = observed.members
    hosts = [host for host in observed.member_hosts if not members or everyone.states[host].needs_member]
    ips = {everyone.nodes[host].ip for host in (*hosts, *new_hosts(observed)) if everyone.nodes[host].ips}
    ips |= {etcd_members.address(member) for member in members if not member["learner"]}
    if not (members or observed.spec.common.etcd_endpoints):
        ips |= {str(urlsplit(url).hostname) for state in observed.states.values() for url in state.etcd_endpoints}
    return tuple(sorted(ips))


def new_hosts(observed: Observed) -> list[str]:
    """Those that an interrupted run began with come first: etcd may already count on them."""
    states = observed.everyone.states
    hosts = [host for host in observed.spec.roster.etcd if host in observed.spec.in_play and host in states]
    return sorted(
        (host for host in hosts if not states[host].has_member_service), key=lambda host: not states[host].member
    )


def contexts(observed: Observed, cluster: Cluster) -> dict[str, NodeContext]:
    spec = observed.spec
    return {
        host: NodeContext(spec.settings[host], observed.everyone.nodes[host], observed.everyone.states[host], cluster)
        for host in spec.roster.etcd
        if host in spec.in_play and host in observed.everyone.states
    }


def prepared(context: NodeContext) -> HostPlan:
    """The plan of a host that is no node, but for its member."""
    planned: dict[str, list[Change]] = {}
    if Scope.SETTINGS in context.cluster.scope:
        planned = {"system": system.differences(system.wanted(context), context.state), **software.differences(context)}
    return HostPlan(context.node, context.state, "update" if any(planned.values()) else "keep", planned, NO_WORK)


def member(context: NodeContext, step: MemberStep, now: datetime, *, has_ca: bool = False) -> HostPlan:
    """`has_ca` says that an earlier step gives the host etcd's CA."""
    state = context.state
    unit = context.state.unit(layout.ETCD_UNIT)
    if Scope.SETTINGS in context.cluster.scope:
        leaves = context.due(etcd_service.leaves(context), now)
        # Any other step stops the service first.
        unit = unit if step == "update" else replace(unit, active=False, enabled=unit.enabled and step != "restore")
        of_service = changes.of_service(etcd_service.wanted(context), replace(state, units={layout.ETCD_UNIT: unit}))
    else:
        leaves = dict.fromkeys(etcd_service.leaves(context), "it is renewed now")
        of_service = []
    held = state.authorities.get(layout.ETCD_CA)
    wanted = context.cluster.shared.get(layout.ETCD_CA)
    has_ca = has_ca or (held is not None and (step != "restore" or wanted in (None, held)))
    work = node_config.Work([], [] if has_ca else [layout.ETCD_CA], leaves, {}, [])
    last = {
        "init": [Change("init", "etcd")],
        "join": [Change("join", "etcd")],
        "replace": [Change("replace", "the etcd member", reason=state.member_damage)],
    }
    planned = [*node_config.differences(context, work), *of_service, *last.get(step, ())]
    # A new member waits for the others itself, and its host serves nothing yet.
    waiver = None if step == "update" else Waiver.NOT_IN_SERVICE
    return HostPlan(context.node, state, "update", {"member": planned}, work, waiver=waiver, member_step=step)


def _steps(observed: Observed, scope: Scope) -> tuple[dict[str, MemberStep], list[Finding]]:
    """Those that are not an update, in the order of their turns."""
    everyone = observed.everyone
    members = observed.members
    listed = set(map(etcd_members.address, members))
    damaged = [
        host
        for host in observed.member_hosts
        if Scope.ETCD_MEMBERS in scope and host in observed.spec.in_play
        if (state := everyone.states[host]).needs_member or (state.member_damage and everyone.nodes[host].ip in listed)
    ]
    new = new_hosts(observed)
    absent = [everyone.nodes[host].ip for host in (*damaged, *new)]
    reasons = etcd_members.replacement_obstacles(members, absent) if observed.member_hosts and absent else []
    findings = [_of_damage(host, everyone.states[host], reasons) for host in damaged]
    # A member that is only stopped is started first.
    is_hopeless = all(everyone.states[host].unit(layout.ETCD_UNIT).active for host in observed.member_hosts)
    for host in new if reasons and is_hopeless else ():
        text = f"it cannot join etcd while {'; '.join(reasons)}. Repair that, or restore a backup."
        findings.append(Finding(host, text))
    steps: dict[str, MemberStep] = {} if reasons else dict.fromkeys(damaged, "replace")
    for host in new:
        steps[host] = "join" if observed.member_hosts or steps else "init"
    return steps, findings


def with_members(draft: Draft, observed: Observed, now: datetime) -> Draft:
    """Add the hosts of etcd to a draft for the nodes."""
    cluster = draft.plan.cluster
    if not (cluster and observed.spec.roster.etcd):
        return draft
    of_hosts = contexts(observed, cluster)
    draft = draft.with_hosts({host: prepared(own) for host, own in of_hosts.items() if host not in draft.plan.hosts})
    steps, findings = _steps(observed, cluster.scope)
    lacks_ca = "init" in steps.values() and layout.ETCD_CA not in observed.states[cluster.ca_holder].authorities
    hosts = dict(draft.plan.hosts)
    members = {}
    for host, context in of_hosts.items():
        own = member(context, steps.get(host, "update"), now, has_ca=lacks_ca and host == cluster.ca_holder)
        early = hosts[host].only(_needed_by_member(draft, context))
        if not (own.all_changes or (early.all_changes and not context.node.is_node)):
            continue
        changes = {**early.changes, **own.changes}
        if lacks_ca and steps.get(host) == "init":
            changes = {"ca": _CA_WRITES, **changes}
        later = list(steps)[list(steps).index(host) + 1 :] if host in steps else []
        members[host] = replace(own, changes=changes, blank_masters=tuple(of_hosts[other].node.ip for other in later))
        hosts[host] = hosts[host].without(early.changes)
        if hosts[host].verb == "keep":
            hosts[host] = replace(hosts[host], verb="update")
    if lacks_ca:
        hosts[cluster.ca_holder] = _without_etcd_ca(hosts[cluster.ca_holder])

    changing = [host for host in members if host not in steps]
    down = [host for host in changing if not hosts[host].state.etcd.get("has_leader")]
    order = [*down, *steps, *(host for host in changing if host not in down)]
    nodes = {**draft.plan.nodes, **{host: context.node for host, context in of_hosts.items()}}
    plan = replace(draft.plan.with_findings(findings), nodes=nodes, hosts=hosts)
    return replace(draft, plan=plan, members={host: members[host] for host in order})


def _needed_by_member(draft: Draft, context: NodeContext) -> Collection[str]:
    """The concerns of its host that the member needs, and that no earlier turn sees to."""
    # Only `site` prepares hosts ahead of the members. An upgrade brings the nodes' images.
    if Scope.ETCD_MEMBERS in context.cluster.scope:
        return () if draft.is_prepared_with_the_others(context.node.host) else ("images",)
    return () if context.node.is_node else _PREPARATION


CA_FILES = (layout.ETCD_CA_KEY, layout.ETCD_CA)
_CA_WRITES = [Change("write", f"{layout.KUBERNETES_DIR}/{name}") for name in CA_FILES]


def _without_etcd_ca(whole: HostPlan) -> HostPlan:
    work = replace(whole.work, authority_files=[name for name in whole.work.authority_files if name not in CA_FILES])
    rest = [change for change in whole.changes["node"] if change not in _CA_WRITES]
    return replace(whole, work=work, changes={**whole.changes, "node": rest})


def _cause_of_damage(state: HostState) -> str:
    return state.member_damage or "an interrupted run began to replace it"


def _of_damage(host: str, state: HostState, obstacles: Sequence[str]) -> Finding:
    """Never a refusal, for this very run may be what repairs the others."""
    outcome = (
        f". It cannot be replaced while {'; '.join(obstacles)}. Repair them and run again, or restore a backup."
        if obstacles
        else f", and is replaced. Any old data is kept in {layout.STATE_DIR}."
    )
    return warning(host, f"its etcd member is damaged ({_cause_of_damage(state)}){outcome}")


def with_replacements(observed: Observed, hosts: Mapping[str, HostPlan]) -> tuple[dict[str, HostPlan], list[Finding]]:
    members = observed.members
    planned = dict(hosts)
    listed = set(map(etcd_members.address, members))
    # A master that was removed stays so. Its old disk may also be back in one that has since joined again.
    damaged = {
        host: _cause_of_damage(plan.state)
        for host, plan in hosts.items()
        if plan.state.needs_member or (plan.state.member_damage and plan.node.ip in listed)
    }
    ips = [hosts[host].node.ip for host in damaged]
    if damaged and (reasons := etcd_members.replacement_obstacles(members, ips)):
        return planned, [_of_damage(host, hosts[host].state, reasons) for host in damaged]
    findings = []
    for index, (host, why) in enumerate(damaged.items()):
        changes = [Change("replace", "the etcd member", reason=why)]
        for pod in layout.STATIC_PODS:
            changes += [Change("write", layout.manifest_path(pod)), Change("restart", pod)]
        own = hosts[host]
        planned[host] = replace(
            own, verb="update", changes={REPLACING: changes, **own.changes}, blank_masters=tuple(ips[index + 1 :])
        )
        findings.append(_of_damage(host, own.state, []))
    return planned, findings
