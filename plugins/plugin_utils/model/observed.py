"""The spec with what the hosts answered. An unreachable host is unknown, never empty."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...module_utils.shared import layout
from ...module_utils.shared.etcd_members import EtcdTopology, Member, address
from ...module_utils.shared.state import HostState, LiveCluster
from ..base.problems import Finding
from . import identity
from .identity import Node
from .inventory import Spec


@dataclass(frozen=True)
class Observed:
    """All that is known before the plan."""

    spec: Spec
    nodes: Mapping[str, Node]
    states: Mapping[str, HostState]
    # Why each host that was asked gave no answer.
    unreachable: Mapping[str, str]
    # What is wrong in the nodes' names and addresses.
    naming: Sequence[Finding] = ()

    @classmethod
    def of(cls, spec: Spec, states: Mapping[str, HostState], unreachable: Mapping[str, str]) -> Observed:
        """Of the nodes alone, without the load balancers."""
        hosts = set(spec.roster.hosts)
        states = _with_damage({host: state for host, state in states.items() if host in hosts})
        nodes, naming = identity.identify(spec, states)
        return cls(spec, nodes, states, {host: why for host, why in unreachable.items() if host in hosts}, naming)

    def as_recorded(self) -> Observed:
        """A node whose settings contradict its own record must still be able to report, and to leave."""
        return replace(self, nodes=identity.as_recorded(self.spec, self.states))

    @property
    def joined_masters(self) -> list[str]:
        """Those with a ready API server come first, and of those any that see only a part of etcd come last."""
        joined = [host for host in self.spec.roster.masters if host in self.states and self.states[host].joined]
        return sorted(joined, key=lambda host: (self.states[host].cluster is None, -len(self.states[host].members)))

    @property
    def members(self) -> list[Member]:
        """etcd's, also while no API server is ready. Empty while etcd has no leader."""
        return next(filter(None, (self.states[host].members for host in self.joined_masters)), [])

    @property
    def live(self) -> LiveCluster | None:
        return next((self.states[host].cluster for host in self.joined_masters), None)

    @property
    def in_play(self) -> list[str]:
        return [host for host in self.spec.roster.hosts if host in self.spec.in_play and host in self.states]

    @property
    def new_nodes(self) -> list[str]:
        """Those that an interrupted run began with come first: etcd may already count on them."""
        new = [host for host in self.in_play if not self.states[host].joined]
        return sorted(new, key=lambda host: not self.states[host].record)

    @property
    def first_master(self) -> str | None:
        if self.joined_masters:
            return None
        masters = [host for host in self.spec.roster.masters if host in self.states]
        begun = [host for host in masters if (record := self.states[host].record) and record.founder]
        return next(iter(begun or [host for host in masters if host in self.spec.in_play]), None)

    @property
    def encrypted(self) -> bool:
        """Whether Secrets are encrypted at rest: as the cluster was initialised, else as the settings say."""
        for host in self.spec.roster.masters:
            if host in self.states and (record := self.states[host].record):
                return record.fixed.get("encrypt_secrets") == "true"
        return self.spec.common.encrypt_secrets is not False

    @property
    def ca_holders(self) -> list[str]:
        needed = {*layout.AUTHORITY_FILES, *([layout.ENCRYPTION] if self.encrypted else [])}
        return [host for host in self.joined_masters if needed <= set(self.states[host].authorities)]

    @property
    def ca_holder(self) -> str | None:
        return next(iter(self.ca_holders), self.first_master)

    def backends(self) -> tuple[str, ...]:
        """The masters that are there, whatever the inventory and --limit say, and those that join now."""
        masters = [host for host in self.joined_masters if not self.members or self.states[host].needs_member]
        # Without a leader, a member still knows of those that the inventory lacks.
        members = self.members or [member for host in masters for member in self.states[host].etcd.get("members", ())]
        masters += [host for host in self.new_nodes if self.nodes[host].master]
        return tuple(sorted({*EtcdTopology.of(members).masters, *(self.nodes[host].ip for host in masters)}))


def _with_damage(states: Mapping[str, HostState]) -> dict[str, HostState]:
    """What a master says of the cluster does not count if the others know its member's data to be wrong."""
    members = [member for state in states.values() for member in state.members]
    damage = {address(member): member["damage"] for member in members if member["damage"]}

    def corrected(state: HostState) -> HostState:
        cause = damage.get(state.record.ips[0]) if state.record and state.joined else ""
        if not cause:
            return state
        trouble = f"its etcd member is damaged: {cause}"
        return replace(state, cluster=None, api_error=trouble, member_damage=cause, etcd={"trouble": trouble})

    return {host: corrected(state) for host, state in states.items()}
