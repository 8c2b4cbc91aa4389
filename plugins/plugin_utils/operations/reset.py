"""`reset`: take off each host what its ledger lists."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import PurePath

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.state import Detail, HostState
from ..base.problems import Finding, Refusal, some, warning
from ..model.observed import Observed
from ..planning import draining
from ..planning.checks import membership
from ..planning.plan import Inputs, Plan
from ..planning.turn import Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..settings.topics import upkeep
from ..tasks.task import Task
from ..turns import departure
from ..turns.departure import Departure, LeavingNode


def make(inputs: Inputs) -> Plan:
    observed = inputs.observed.as_recorded().everyone
    states = inputs.states
    spec = observed.spec
    in_play = [host for host in spec.roster.all_hosts if host in spec.in_play]
    leaving = [host for host in in_play if host in states and states[host].owned]
    findings = [
        *membership.check_cluster_name(observed),
        *_check_other_clusters(observed, {host: states[host] for host in in_play if host in states}),
        *_check_survivors(observed, leaving),
    ]
    summary = f"Reset {some(leaving, 20)}." if leaving else "No reachable host has anything of Slipway's."
    if spec.common.etcd_endpoints and leaving:
        findings.append(warning(None, "The cluster's data stays in slipway_etcd_endpoints, for its owner to delete."))
    away = {host: reason for host, reason in inputs.unreachable.items() if host in spec.in_play}
    missed = [f"{host} is unreachable, and was not reset ({reason})" for host, reason in away.items()]
    kept = [
        f"{host} keeps its backups, which hold all keys, in {layout.before_reset_dir()}:"
        f" {some((PurePath(file['path']).name for file in reversed(files)), 3)}."
        for host in leaving
        if (files := states[host].all_backups)
    ]
    refused = {finding.host for finding in findings if finding.fatal}
    drained, of_drain = _to_drain(observed, [host for host in leaving if host in observed.nodes], refused)
    turns = [
        Turn.once("Drain the nodes that leave a running cluster", [departure.drain(drained)]),
        Turn("Clean the hosts", leaving, departure.clean(drained, deletes_backups=False)),
    ]
    return Plan([*findings, *of_drain], turns=turns, summary=(summary, *kept), conclusion=partial(_conclude, missed))


def _conclude(missed: Sequence[str], _task: Task) -> Sequence[str]:
    if missed:
        raise Refusal(f"{'; '.join(missed)}. Run this again when they are back.")
    return ()


def _to_drain(observed: Observed, leaving: list[str], refused: set[str | None]) -> tuple[Departure, list[Finding]]:
    """Where --limit leaves the cluster running, its nodes go only when they are drained, dead or forced."""
    spec = observed.spec
    outside = [host for host in spec.roster.masters if host not in spec.in_play]
    leader = next((host for host in observed.joined_masters if host in outside), None)
    live = observed.states[leader].cluster if leader else None
    if not (leader and live):
        may_go_on = leader or observed.unreachable.keys() & set(outside)
        undrained = [host for host in leaving if may_go_on and host not in refused]
        return Departure(), list(_check_undrained(observed, undrained))
    nodes = []
    for host in leaving:
        node = observed.nodes[host]
        seen = live.nodes.get(node.name)
        # Another host may have the name by now.
        if seen and (node.ip in seen.ips or not seen.ips):
            nodes.append(LeavingNode(node.name, node.ip, has_node=True, healthy_member=None, host=host))
    text = "it is drained, and its Node stays until it joins again. remove_node.yml deletes that too."
    findings = [warning(node.host, text) for node in nodes]
    findings += draining.check_pods(observed, [node.name for node in nodes])
    return Departure(tuple(nodes), etcd_members.EtcdTopology.of(live.members), leader), findings


def _check_undrained(observed: Observed, leaving: list[str]) -> Iterable[Finding]:
    for host in leaving:
        state = observed.states[host]
        is_alive = state.joined and state.unit(layout.KUBELET_UNIT).active and not state.has_other_ca
        if is_alive and not observed.spec.common.force_drain:
            yield Finding(
                host,
                "it may run pods, and no master outside --limit has a ready API server through which to drain it."
                " Repair one first; or, to stop its pods all the same, add -e slipway_force_drain=true.",
            )


def _check_other_clusters(observed: Observed, in_play: Mapping[str, HostState]) -> Iterable[Finding]:
    """A host that Slipway once prepared may since have joined a cluster by other means, which runs on its programs."""
    cas = Counter(frozenset(observed.lineage(observed.states[host].cas())) for host in observed.joined_masters)
    known = next((lineage for lineage, _ in cas.most_common() if lineage), frozenset())

    def is_foreign(state: HostState) -> bool:
        if not state.record:
            return bool(state.foreign_traces)
        return state.has_other_ca or (bool(known and state.ca) and not known & state.cas())

    foreign = [host for host, state in in_play.items() if is_foreign(state)]
    is_only_those = len(foreign) == len(observed.spec.in_play) < len(observed.spec.roster.all_hosts)
    named = foreign if is_only_those else observed.spec.common.remove
    for host in foreign:
        if in_play[host].has_lost_ledger:
            yield warning(host, f"it is left alone. {membership.LOST_LEDGER}")
        elif not in_play[host].owned:
            yield warning(host, "it holds a Kubernetes node that Slipway did not install, which is left alone.")
        elif host not in named and not in_play[host].resetting:
            yield Finding(
                host,
                "it is a node of another cluster, which a reset would destroy there. Leave it out with --limit; or, to"
                " reset it all the same, name it in slipway_remove.",
            )


def _check_survivors(observed: Observed, leaving: list[str]) -> Iterable[Finding]:
    """With --limit, or an inventory that is older than the cluster, the cluster may go on without these hosts."""
    spec = observed.spec
    members = set(map(etcd_members.address, observed.members))
    outside = [host for host in spec.roster.control_plane if host not in spec.in_play]
    others = [observed.states[host] for host in outside if host in (*observed.joined_masters, *observed.member_hosts)]
    if not (others or observed.unreachable.keys() & set(outside)):
        if (unlisted := membership.unlisted_members(observed)) and set(observed.joined_masters) & set(leaving):
            text = f"The inventory lacks the masters {some(unlisted)}, which would be left with a broken cluster."
            yield Finding(None, f"{text} List them, or remove them with the playbook remove_node.")
        return
    for host in (host for host in observed.in_play if observed.states[host].record or observed.states[host].member):
        node = observed.nodes[host]
        state = observed.states[host]
        # With no leader nobody can say who is a member, and this one's data may be what the cluster needs.
        may_be_needed = not members and layout.ETCD_DIR in state.traces and not state.resetting
        is_of_theirs = any(other.cas() & state.cas() or state.member for other in others)
        if members & set(node.ips) or (may_be_needed and is_of_theirs):
            role = "a dedicated etcd host" if state.member else "a master"
            text = f"it is {role} of a cluster that --limit leaves running. Take it out with the playbook remove_node."
            yield Finding(host, text)
    if observed.live and spec.roster.load_balancers and set(spec.roster.load_balancers) <= set(leaving):
        yield Finding(None, "--limit leaves the cluster running, and takes all its load balancers away. Spare one.")


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY,
    check_request=membership.check_confirmation,
    uses=usage.only(upkeep.Removals),
    observes=(Detail.FRAGILE_PODS,),
)
