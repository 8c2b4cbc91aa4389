"""What a move adds to the hosts' plans, and the peer certificates that must come ahead of it and after it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from ...module_utils.shared import layout
from ..base.changes import Change
from ..base.invariants import present
from ..node import etcd_service, node_config
from ..node.context import NodeContext
from ..pki import certificates
from . import new_addresses
from .draft import Draft
from .host_plan import NO_WORK, HostPlan

BEGINNING = "move"
REDIRECTING = "redirect"
FOLLOWING = "follow"
ENDING = "end_of_move"


def with_moves(draft: Draft, contexts: Mapping[str, NodeContext], now: datetime) -> Draft:
    """`contexts` are those of the nodes and of the hosts of etcd."""
    cluster = present(draft.plan.cluster)
    hosts = dict(draft.plan.hosts)
    members = dict(draft.members)
    before: dict[str, HostPlan] = {}
    after: dict[str, HostPlan] = {}
    for host in [host for host in hosts if cluster.moves and new_addresses.has_member(contexts[host].state)]:
        context = contexts[host]
        plans = members if context.node.has_member else hosts
        first, last = _peer_certificates(hosts[host], context, now)
        before |= {host: first} if first else {}
        after |= {host: last} if last else {}
        if host in plans:
            plans[host] = _without_peer_certificate(plans[host])
    for host in [host for host in hosts if contexts[host].state.moving]:
        hosts[host] = _with_move(hosts[host], contexts[host])
        if host in members:
            # Its member's turn comes first.
            beginning = hosts[host].only([BEGINNING]).changes
            members[host] = replace(members[host], changes={**beginning, **members[host].changes})
            hosts[host] = hosts[host].without([BEGINNING])
    return replace(draft.with_hosts(hosts), members=members, before_moves=before, after_moves=after)


def _with_move(own: HostPlan, context: NodeContext) -> HostPlan:
    changes = {BEGINNING: [Change("move to", context.node.ip)], **own.changes}
    if context.cluster.moves_together and new_addresses.has_member(context.state):
        changes[REDIRECTING] = [Change("redirect", "etcd's peers")]
    if context.node.is_node:
        changes[FOLLOWING] = [Change("replace", "the network's pods")]
    changes[ENDING] = [Change("record", "the end of the move")]
    return replace(own, verb="update", changes=changes)


def _peer_certificates(own: HostPlan, context: NodeContext, now: datetime) -> tuple[HostPlan | None, HostPlan | None]:
    """Until etcd lists the new address, the other members ask for the old, and come from either."""
    leaves = etcd_service.leaves(context) if context.node.has_member else node_config.leaves(context)
    [lasting] = (leaf for leaf in leaves if leaf.name == certificates.PEER)
    passing = lasting.with_names(context.state.moving["leaving"] if context.state.moving else ())

    def share(due: dict[certificates.Leaf, str]) -> HostPlan | None:
        work = replace(NO_WORK, leaves=due)
        concern = "member" if context.node.has_member else "node"
        return replace(own, changes={concern: node_config.differences(context, work)}, work=work) if due else None

    is_wider = passing != lasting
    return share(context.due([passing], now)), share({lasting: "it loses the former address"} if is_wider else {})


def _without_peer_certificate(own: HostPlan) -> HostPlan:
    leaves = {leaf: why for leaf, why in own.work.leaves.items() if leaf.name != certificates.PEER}
    stem = f"{layout.KUBERNETES_DIR}/{certificates.PEER}."
    changes = {
        concern: [change for change in listed if not change.subject.startswith(stem)]
        for concern, listed in own.changes.items()
    }
    return replace(own, work=replace(own.work, leaves=leaves), changes=changes)
