"""A plan before it has turns: what each host needs, with the shares that must come ahead of the rest or after it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..node.context import NodeContext
from .grounds import Ground
from .host_plan import HostPlan
from .plan import Plan

# By host, in the order of their turns.
Shares = Mapping[str, HostPlan]


@dataclass(frozen=True)
class Draft:
    plan: Plan
    contexts: Mapping[str, NodeContext] = field(default_factory=dict)
    # Taking the floating address over from kube-vip.
    taking_over: Shares = field(default_factory=dict)
    # The peer certificates that etcd's members need while hosts move, and those that they keep afterwards.
    before_moves: Shares = field(default_factory=dict)
    after_moves: Shares = field(default_factory=dict)
    # The way to a new endpoint, and the note that a change of the endpoint or of encryption has begun.
    opening: Shares = field(default_factory=dict)
    # The etcd services of hosts that run etcd apart from the masters.
    members: Shares = field(default_factory=dict)
    # New certificates for masters whose own have expired.
    expired: Shares = field(default_factory=dict)
    # The restart with which an API server begins, or ceases, to write with the encryption key.
    encrypting: Shares = field(default_factory=dict)
    # Taking the former endpoint, or the key, away.
    settling: Shares = field(default_factory=dict)
    # For each proof between those turns, what is expected of each host.
    proofs: Mapping[Ground, Mapping[str, str]] = field(default_factory=dict)

    def with_hosts(self, hosts: Shares) -> Draft:
        return replace(self, plan=replace(self.plan, hosts={**self.plan.hosts, **hosts}))

    def rolls(self, host: str) -> bool:
        """While the endpoint moves, all of a node's changes wait for the opening, and so for the rollout."""
        is_moving = bool(self.plan.cluster and self.plan.cluster.left_endpoints)
        own = self.plan.hosts[host]
        return own.node.is_node and (own.rolls or (is_moving and host in self.settling))

    def is_prepared_with_the_others(self, host: str) -> bool:
        return bool(self.plan.hosts[host].all_changes) and not self.rolls(host)
