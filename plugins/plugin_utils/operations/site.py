"""`site`: make the cluster match the inventory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...module_utils.shared import layout
from ..base.invariants import present
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.context import Cluster
from ..planning import api_address_plan, firewall_plan, move_shares, new_addresses, node_plans, plan, split_key
from ..planning import transitions as changing
from ..planning.draft import Draft
from ..planning.grounds import Ground
from ..planning.turn import Stage, Turn
from ..running.operation import Operation, Unfinished
from ..turns import (
    api_address,
    finishing,
    joining,
    load_balancers,
    moving,
    preparing,
    proving,
    proxy_mode,
    rollout,
    storing,
    transitions,
)
from ..turns import new_addresses as moves

# Few, for a node keeps its connections to the API server that it found first.
_EARLY_WORKERS = 10
_BEFORE_MOVES = "Give etcd's members certificates for both addresses"


class _Order(NamedTuple):
    """The hosts of each kind of turn."""

    preparing: list[str]
    founder: list[str]
    early_workers: list[str]
    unhealthy_masters: list[str]
    early_kubelets: list[str]
    early_masters: list[str]
    joining_masters: list[str]
    masters: list[str]
    joining_workers: list[str]
    moving_workers: list[str]
    workers: list[str]


def make(inputs: plan.Inputs) -> plan.Plan:
    if Scope.TRANSITIONS in inputs.scope:
        inputs = changing.promoted(inputs)
    observed = inputs.observed
    draft = node_plans.make(inputs)
    backends = observed.backends() if all(observed.nodes[host].ips for host in observed.states) else ()
    made = plan.with_load_balancers(draft.plan, inputs, backends, is_new_cluster=not observed.joined_masters)
    turns = load_balancers.one_at_a_time("Set up the load balancers, one at a time", made, inputs)
    if made.hosts:
        turns += _turns_together(draft, observed) if present(made.cluster).moves_together else _turns(draft, inputs)
    return replace(
        made.with_findings(proxy_mode.check(draft)),
        unclaimed=api_address_plan.unclaimed(observed),
        vacated=new_addresses.vacated(observed),
        turns=turns,
        conclusion=finishing.conclusion,
    )


def _turns(draft: Draft, inputs: plan.Inputs) -> list[Turn]:
    made = draft.plan
    cluster = present(made.cluster)
    hosts = made.hosts
    observed = inputs.observed
    order = _order(draft, cluster, observed)

    def proof(ground: Ground) -> Turn:
        return proving.turn(ground, draft.proofs.get(ground, {}), cluster.leader)

    early_workers = "Join a new cluster's first workers, which get Ready while more masters join"
    early_kubelets = "Give the workers' kubelets their first serving certificates, in batches"
    early_masters = "Reconfigure masters ahead of the rest, one at a time"
    return [
        api_address.taking_over(draft.taking_over),
        preparing.turn("Prepare the hosts", order.preparing, hosts),
        _admitting(cluster, observed, order),
        moves.peer_certificates(_BEFORE_MOVES, cluster, draft.before_moves),
        transitions.opening("Open the way to a new endpoint, or to other encryption", cluster, draft.opening),
        *rollout.members_one_at_a_time("Run etcd on its dedicated hosts, one at a time", cluster, draft.members),
        joining.first_master(made, order.founder),
        rollout.together("Replace certificates that have expired", cluster, list(draft.expired), draft.expired),
        *transitions.merging_keys(split_key.shares(inputs, draft.contexts)),
        *rollout.one_at_a_time("Repair unhealthy masters", cluster, order.unhealthy_masters, hosts),
        *rollout.in_batches(early_kubelets, cluster, order.early_kubelets, hosts, observed),
        *rollout.one_at_a_time(early_masters, cluster, order.early_masters, hosts),
        proof(Ground.KEY_IS_READ),
        *transitions.encrypting(cluster, draft.encrypting),
        proof(Ground.KEY_IS_UNUSED),
        *_storing_for_masters(made, cluster, observed, order),
        # Workers need the controller manager, which in a new cluster starts while the second master joins.
        *joining.masters(made, order.joining_masters[:1]),
        joining.workers(early_workers, made, order.early_workers, Stage.EARLY_WORKERS),
        *joining.masters(made, order.joining_masters[1:]),
        *rollout.one_at_a_time("Reconfigure masters, one at a time", cluster, order.masters, hosts),
        _storing(made, cluster, observed, order),
        joining.workers("Join workers", made, order.joining_workers, Stage.JOINING_WORKERS),
        *rollout.one_at_a_time("Move workers, one at a time", cluster, order.moving_workers, hosts),
        *rollout.in_batches("Reconfigure workers, in batches", cluster, order.workers, hosts, observed),
        proof(Ground.ENDPOINT_IS_LEFT),
        transitions.settling(cluster, draft.settling),
        *_last_turns(draft, observed),
    ]


def _turns_together(draft: Draft, observed: Observed) -> list[Turn]:
    """The cluster is down, and comes back at its new addresses."""
    made = draft.plan
    cluster = present(made.cluster)
    central = [host for host, own in made.hosts.items() if own.state.moves_together]
    restarted = moves.restarted_together(draft)
    # Each host records its settings last, so that a run which is interrupted still finds the former endpoint.
    early = {host: own.without(["settings"]) for host, own in made.hosts.items()}
    rest = {host: own.without([move_shares.FOLLOWING]) for host, own in early.items()}
    rest |= {host: rest[host].without([*preparing.CONCERNS, move_shares.BEGINNING]) for host in central}
    masters = [host for host in central if host not in restarted and rest[host].node.master]
    workers = [host for host, own in rest.items() if own.node.is_node and not own.node.master]
    recording = preparing.step("Record the settings", "settings")
    return [
        api_address.taking_over(draft.taking_over),
        preparing.turn("Prepare the masters and the dedicated etcd hosts", central, moves.waived(early)),
        transitions.opening("Open the way to a new endpoint", cluster, draft.opening),
        moves.peer_certificates(_BEFORE_MOVES, cluster, draft.before_moves),
        *moves.together(draft),
        *rollout.one_at_a_time("Reconfigure masters, one at a time", cluster, masters, rest),
        rollout.together("Reconnect the workers", cluster, workers, rest),
        Turn.once("Store the configuration", [storing.store(made)]),
        Turn("Move the pod network", list(made.hosts), [moving.follow(cluster.leader), recording], made.hosts),
        *_last_turns(draft, observed),
    ]


def _last_turns(draft: Draft, observed: Observed) -> list[Turn]:
    return [
        *moves.ending(draft),
        proxy_mode.leaving_ipvs(draft),
        api_address.checking(draft),
        finishing.turn(draft.plan, observed.spec.common),
    ]


def _order(draft: Draft, cluster: Cluster, observed: Observed) -> _Order:
    hosts = draft.plan.hosts
    joining_masters = [host for host in observed.new_nodes if hosts[host].joins_as == "master"]
    joining_workers = [host for host in observed.new_nodes if hosts[host].joins_as == "node"]
    # In a new cluster, the network and the first workers come up while the other masters join.
    early = _EARLY_WORKERS if cluster.is_new_cluster and joining_masters[1:] else 0

    rolling = list(filter(draft.rolls, hosts))
    masters = rollout.most_urgent_first([host for host in rolling if hosts[host].node.master], hosts)
    unhealthy = [host for host in masters if hosts[host].state.cluster is None]
    healthy = [host for host in draft.encrypting or masters if host in masters and host not in unhealthy]
    moving_workers = [host for host in rolling if not hosts[host].node.master and hosts[host].state.moving]
    workers = [host for host in rolling if not (hosts[host].node.master or hosts[host].state.moving)]
    # An API server that verifies kubelets reaches none that lacks its certificate.
    early_kubelets = dict.fromkeys(host for host in workers if masters and _gets_first_serving_certificate(draft, host))
    are_masters_early = _are_masters_early(draft)
    return _Order(
        preparing=list(filter(draft.is_prepared_with_the_others, hosts)),
        founder=[host for host, own in hosts.items() if own.verb == "init"],
        early_workers=joining_workers[:early],
        unhealthy_masters=unhealthy,
        early_kubelets=list(early_kubelets),
        early_masters=healthy if are_masters_early else [],
        joining_masters=joining_masters,
        masters=[] if are_masters_early else healthy,
        joining_workers=joining_workers[early:],
        moving_workers=moving_workers,
        workers=[host for host in workers if host not in early_kubelets],
    )


def _gets_first_serving_certificate(draft: Draft, host: str) -> bool:
    own = draft.plan.hosts[host]
    is_issued = any(leaf.name == layout.KUBELET_SERVING for leaf in own.work.leaves)
    return is_issued and layout.KUBELET_SERVING not in own.state.credentials


def _are_masters_early(draft: Draft) -> bool:
    if draft.encrypting:
        # Every API server reads the key before one writes with it, and until the Secrets need it no more.
        return Ground.KEY_IS_READ in draft.proofs
    # A master that joins needs the others at the new endpoint.
    return any(context.leaves_adopted_endpoint for context in draft.contexts.values())


def _admitting(cluster: Cluster, observed: Observed, order: _Order) -> Turn:
    """A new master or member needs the others' etcd before their own turns come."""
    behind = [host for host in firewall_plan.behind(observed, cluster) if host not in order.preparing]
    steps = [load_balancers.following(f"Update the firewall of {host}", cluster.peers, on=host) for host in behind]
    return Turn.once("Admit new masters and dedicated etcd hosts", steps)


def _storing_for_masters(made: plan.Plan, cluster: Cluster, observed: Observed, order: _Order) -> Sequence[Turn]:
    """kubeadm joins a master by the stored endpoint, paths and members of etcd."""
    is_adopted = any(state.adopted for state in observed.states.values())
    if order.joining_masters and cluster.stale_for_masters and (is_adopted or not observed.is_stacked):
        return [Turn.once("Store the configuration that masters join with", [storing.store(made)])]
    return []


def _storing(made: plan.Plan, cluster: Cluster, observed: Observed, order: _Order) -> Turn:
    spec = observed.spec
    # In a new cluster, the role master0 has done that.
    steps = [] if cluster.is_new_cluster else [storing.store(made)]
    for host in spec.roster.all_hosts if order.joining_masters else ():
        if host not in spec.in_play and host not in observed.unreachable:
            title = f"Update the balancer of {host}, which is outside the limit"
            steps.append(load_balancers.following(title, cluster.peers, cluster.backends, on=host))
    return Turn.once("Store the configuration", steps)


OPERATION = Operation(
    make,
    Scope.CERTIFICATES | Scope.SETTINGS | Scope.ETCD_MEMBERS | Scope.TRANSITIONS,
    may_follow=Unfinished.MEMBER_REPLACEMENT | Unfinished.TRANSITION,
    merges_split_key=True,
    needs_artifacts=True,
    reports_problems_together=True,
    warns_of_end_of_life=True,
)
