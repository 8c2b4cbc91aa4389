"""The hosts on which etcd runs apart from the masters. Each member is a part of its host's plan, with its own play."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from urllib.parse import urlsplit

from ...module_utils.shared import etcd_members, layout
from ..base import changes
from ..base.changes import Change
from ..base.problems import Finding
from ..model.observed import Observed
from ..model.scope import Scope
from ..model.stages import Stage
from ..node import etcd_service, node_config, software, system
from ..node.context import Cluster, NodeContext
from ..node.node_config import Work
from . import damaged_members
from .host_plan import NO_WORK, HostPlan, MemberStep
from .plan import Plan

PART = "etcd"
_PREPARATION = ("system", "programs", "images", *software.OF_ETCD_HOSTS)


def addresses(observed: Observed) -> tuple[str, ...] | None:
    """The members that are there, whatever the inventory and --limit say, and those that join now."""
    if observed.is_stacked:
        return None
    everyone, members = observed.everyone, observed.members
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
    everyone, spec = observed.everyone, observed.spec
    return {
        host: NodeContext(spec.settings[host], everyone.nodes[host], everyone.states[host], cluster)
        for host in spec.roster.etcd
        if host in spec.in_play and host in everyone.states
    }


def prepared(context: NodeContext) -> HostPlan:
    """The plan of a host that is no node, but for its member."""
    planned: dict[str, list[Change]] = {}
    if Scope.SETTINGS in context.cluster.scope:
        planned = {"system": system.differences(system.wanted(context), context.state), **software.differences(context)}
    return HostPlan(context.node, context.state, "update" if any(planned.values()) else "keep", planned, NO_WORK)


def member(context: NodeContext, step: MemberStep, now: datetime, *, has_ca: bool = False) -> HostPlan:
    """`has_ca` says that an earlier step gives the host etcd's CA."""
    state, unit = context.state, context.state.unit(layout.ETCD_UNIT)
    if Scope.SETTINGS in context.cluster.scope:
        leaves = context.due(etcd_service.leaves(context), now)
        # Any other step stops the service first.
        unit = unit if step == "update" else replace(unit, active=False, enabled=unit.enabled and step != "restore")
        of_service = changes.of_service(etcd_service.wanted(context), replace(state, units={layout.ETCD_UNIT: unit}))
    else:
        leaves, of_service = dict.fromkeys(etcd_service.leaves(context), "it is renewed now"), []
    held, wanted = state.authorities.get(layout.ETCD_CA), context.cluster.shared.get(layout.ETCD_CA)
    has_ca = has_ca or (held is not None and (step != "restore" or wanted in (None, held)))
    work = Work([], [] if has_ca else [layout.ETCD_CA], leaves, {}, [])
    last = {
        "found": [Change("found", "etcd")],
        "join": [Change("join", "etcd")],
        "replace": [Change("replace", "the etcd member", reason=state.member_damage)],
    }
    planned = [*node_config.differences(context, work), *of_service, *last.get(step, ())]
    # A new member waits for the others itself, and its host serves nothing yet.
    return HostPlan(
        context.node, state, "update", {"member": planned}, work, skips_gate=step != "update", member_step=step
    )


def with_member(whole: HostPlan, part: HostPlan, moved: Collection[str] = ()) -> HostPlan:
    """`moved` are the concerns of the whole that the member needs, and that no earlier play sees to."""
    early = {name: whole.changes[name] for name in moved if name in whole.changes}
    if not (part.all_changes or (any(early.values()) and not whole.node.is_node)):
        return whole
    parts = {**whole.parts, PART: replace(part, changes={**early, **part.changes})}
    verb = "update" if whole.verb == "keep" else whole.verb
    return replace(whole, verb=verb, changes={**whole.changes, **{name: [] for name in early}}, parts=parts)


def _steps(observed: Observed, scope: Scope) -> tuple[dict[str, MemberStep], list[Finding]]:
    """Those that are not an update, in the order of their turns."""
    everyone, members = observed.everyone, observed.members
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
    findings = [damaged_members.finding(host, everyone.states[host], reasons) for host in damaged]
    # A member that is only stopped is started first.
    is_hopeless = all(everyone.states[host].unit(layout.ETCD_UNIT).active for host in observed.member_hosts)
    for host in new if reasons and is_hopeless else ():
        findings.append(
            Finding(host, f"it cannot join etcd while {'; '.join(reasons)}. Repair that, or restore a backup.")
        )
    steps: dict[str, MemberStep] = {} if reasons else dict.fromkeys(damaged, "replace")
    for host in new:
        steps[host] = "join" if observed.member_hosts or steps else "found"
    return steps, findings


def with_members(plan: Plan, observed: Observed, now: datetime) -> Plan:
    """Add them to a plan of the nodes."""
    cluster = plan.cluster
    if not (cluster and observed.spec.roster.etcd):
        return plan
    of_hosts, hosts = contexts(observed, cluster), dict(plan.hosts)
    steps, findings = _steps(observed, cluster.scope)
    holder = observed.states[cluster.ca_holder]
    lacks_ca = "found" in steps.values() and layout.ETCD_CA not in holder.authorities
    # Only site.yml prepares hosts ahead of this play. An upgrade brings the nodes' images.
    is_prepared_ahead, preparing = Scope.ETCD_MEMBERS in cluster.scope, list(plan.stages.get(Stage.PREPARING, ()))
    for host, context in of_hosts.items():
        part = member(context, steps.get(host, "update"), now, has_ca=lacks_ca and host == cluster.ca_holder)
        later = list(steps)[list(steps).index(host) + 1 :] if host in steps else []
        part = replace(part, blank_masters=tuple(of_hosts[other].node.ip for other in later))
        if lacks_ca and steps.get(host) == "found":
            part = replace(part, changes={"ca": _CA_WRITES, **part.changes})
        whole = hosts.get(host) or prepared(context)
        preparing += [host] * (host not in hosts and whole.verb != "keep")
        if is_prepared_ahead:
            hosts[host] = with_member(whole, part, () if host in preparing else ("images",))
        else:
            hosts[host] = with_member(whole, part, () if context.node.is_node else _PREPARATION)
    if lacks_ca:
        hosts[cluster.ca_holder] = _without_etcd_ca(hosts[cluster.ca_holder])
    changing = [host for host in of_hosts if PART in hosts[host].parts and host not in steps]
    down = [host for host in changing if not hosts[host].state.etcd.get("has_leader")]
    order = [*down, *steps, *(host for host in changing if host not in down)]
    findings += _check_restarts(observed, hosts, [*down, *steps], order)
    return replace(
        plan,
        findings=[*plan.findings, *findings],
        nodes={**plan.nodes, **{host: context.node for host, context in of_hosts.items()}},
        hosts=hosts,
        stages={**plan.stages, Stage.PREPARING: preparing, Stage.ETCD_HOSTS: order},
    )


CA_FILES = (layout.ETCD_CA_KEY, layout.ETCD_CA)
_CA_WRITES = [Change("write", f"{layout.KUBERNETES_DIR}/{name}") for name in CA_FILES]


def _without_etcd_ca(whole: HostPlan) -> HostPlan:
    work = replace(whole.work, authority_files=[name for name in whole.work.authority_files if name not in CA_FILES])
    rest = [change for change in whole.changes["node"] if change not in _CA_WRITES]
    return replace(whole, work=work, changes={**whole.changes, "node": rest})


def _check_restarts(
    observed: Observed, hosts: Mapping[str, HostPlan], repaired: list[str], order: list[str]
) -> Iterable[Finding]:
    """A member that is down, and that this run will not repair, would stop it half way. Say so now."""
    back = {hosts[host].node.ip for host in repaired}
    members = [member for member in observed.members if etcd_members.address(member) not in back]
    for host in (
        host for host in order if host not in repaired and layout.ETCD_UNIT in hosts[host].parts[PART].restarts
    ):
        if reasons := etcd_members.obstacles(members, hosts[host].node.ip, {}, stops_etcd=True, joins=False):
            yield Finding(host, f"its etcd cannot be changed while {'; '.join(reasons)}. Repair or remove that first.")
