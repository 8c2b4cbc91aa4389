"""The spec with what the hosts answered. An unreachable host is unknown, never empty."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.etcd_members import EtcdTopology, Member, address
from ...module_utils.shared.state import HostState, LiveCluster, Rotation
from ..base.problems import Finding
from ..settings import etcd_place
from . import identity, inventory


@dataclass(frozen=True)
class Silence:
    """Why a host gave no answer."""

    reason: str
    # If so, the host is up, and it is the call that failed there.
    is_connected: bool = False


@dataclass(frozen=True)
class Observed:
    """All that is known before the plan."""

    spec: inventory.Spec
    nodes: Mapping[str, identity.Node]
    states: Mapping[str, HostState]
    # Why each host that was asked gave no answer.
    unreachable: Mapping[str, str]
    # What is wrong in the nodes' names and addresses.
    naming: Sequence[Finding] = ()
    # What was observed of the hosts that run etcd and nothing else.
    etcd_only: Observed | None = None

    @classmethod
    def of(cls, spec: inventory.Spec, states: Mapping[str, HostState], unreachable: Mapping[str, str]) -> Observed:
        """What was observed of the nodes alone, without the load balancers."""
        hosts = set(spec.roster.hosts_and_etcd)
        states = _with_damage({host: state for host, state in states.items() if host in hosts})
        nodes, naming = identity.identify(spec, states)

        def of_kind(*, is_node: bool) -> Observed:
            own = {host: node for host, node in nodes.items() if node.is_node == is_node}
            answers = {host: state for host, state in states.items() if host in own}
            return cls(spec, own, answers, {host: why for host, why in unreachable.items() if host in own})

        return replace(of_kind(is_node=True), naming=naming, etcd_only=of_kind(is_node=False))

    @cached_property
    def everyone(self) -> Observed:
        """The nodes together with the hosts that only run etcd."""
        more = self.etcd_only
        if not (more and more.nodes):
            return self
        nodes = {**self.nodes, **more.nodes}
        states = {**self.states, **more.states}
        return Observed(self.spec, nodes, states, {**self.unreachable, **more.unreachable}, self.naming)

    def as_recorded(self) -> Observed:
        """A node whose settings contradict its own record must still be able to report, and to leave."""
        recorded = identity.as_recorded(self.spec, self.states)
        nodes = {host: recorded[host] for host in self.nodes}
        return replace(self, nodes=nodes, etcd_only=self.etcd_only and self.etcd_only.as_recorded())

    @cached_property
    def is_stacked(self) -> bool:
        """An inventory that has lost its hosts of etcd is refused for that, and for nothing that would follow."""
        held = {etcd_members.kind(state.record.fixed) for state in self.states.values() if state.record}
        return etcd_place.is_stacked(self.spec.common) and held <= {etcd_members.STACKED}

    @property
    def member_hosts(self) -> list[str]:
        """The hosts that answered, and have a member of etcd."""
        states = self.everyone.states
        apart = [host for host in self.spec.roster.etcd if host in states and states[host].has_member_service]
        return self.joined_masters if self.is_stacked else apart

    @property
    def joined_masters(self) -> list[str]:
        """Masters with a ready API server come first, and of those any that see only a part of etcd come last."""
        joined = [host for host in self.spec.roster.masters if host in self.states and self.states[host].joined]
        return sorted(joined, key=lambda host: (self.states[host].cluster is None, -len(self.states[host].members)))

    @property
    def members(self) -> list[Member]:
        """etcd's members, also while no API server is ready. Empty while etcd has no leader."""
        states = self.everyone.states
        return next(filter(None, (states[host].members for host in (*self.joined_masters, *self.member_hosts))), [])

    @property
    def live(self) -> LiveCluster | None:
        return next((self.states[host].cluster for host in self.joined_masters), None)

    @property
    def has_ready_node(self) -> bool:
        return any(node.ready for node in (self.live.nodes.values() if self.live else ()))

    @property
    def in_play(self) -> list[str]:
        return [host for host in self.nodes if host in self.spec.in_play and host in self.states]

    @property
    def new_nodes(self) -> list[str]:
        """Nodes that an interrupted run began with come first: etcd may already count on them."""
        new = [host for host in self.in_play if not self.states[host].joined]
        return sorted(new, key=lambda host: not self.states[host].record)

    @property
    def first_master(self) -> str | None:
        if self.joined_masters:
            return None
        masters = [host for host in self.spec.roster.masters if host in self.states]
        begun = [host for host in masters if (record := self.states[host].record) and record.founder]
        # Where etcd is apart, its CA is made first.
        begun += [host for host in masters if layout.ETCD_CA_KEY in self.states[host].authorities]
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
        """Masters that know most of an interrupted rotation, or of a new encryption key, come first."""
        states = [self.states[host] for host in self.joined_masters]
        is_encrypted = self.encrypted and not any(state.changing.get("encryption") for state in states)
        is_encrypted &= all(state.record and state.record.fixed.get("encrypt_secrets") == "true" for state in states)
        needed = set(etcd_members.shared_files(etcd_place.kind(self.spec.common), encrypted=is_encrypted))

        def knowledge(host: str) -> tuple[int, bool]:
            state = self.states[host]
            return state.rotation["progress"]["serial"] if state.rotation else 0, layout.ENCRYPTION in state.authorities

        holders = [host for host in self.joined_masters if needed <= set(self.states[host].authorities)]
        return sorted(holders, key=knowledge, reverse=True)

    @property
    def rotation(self) -> Rotation | None:
        """The rotation, as far as any master has noted it. It is done only if all have."""
        views = [self.states[host].rotation for host in self.joined_masters]
        latest = max(filter(None, views), key=lambda view: view["progress"]["serial"], default=None)
        if latest and any(view is None or view["progress"] != latest["progress"] for view in views):
            return {**latest, "progress": {**latest["progress"], "done": False}}
        return latest

    def lineage(self, digests: Iterable[str], name: str = layout.CA) -> set[str]:
        """The CAs with these digests, and all that a host knows to have come before or after one of them."""
        related = set(digests)
        of_hosts = {frozenset(state.cas(name)) for state in self.everyone.states.values()}
        while more := {digest for cas in of_hosts if cas & related for digest in cas} - related:
            related |= more
        return related

    @property
    def ca_holder(self) -> str | None:
        return next(iter(self.ca_holders), self.first_master)

    def backends(self) -> tuple[str, ...]:
        """The masters that are there, whatever the inventory and --limit say, and those that join now."""
        if not self.is_stacked:
            new = [self.nodes[host].ip for host in self.new_nodes if self.nodes[host].master]
            return tuple(sorted({*self.present_masters(), *new}))
        masters = [host for host in self.joined_masters if not self.members or self.states[host].needs_member]
        # Without a leader, a member still knows of those that the inventory lacks.
        members = self.members or [member for host in masters for member in self.states[host].etcd.get("members", ())]
        masters += [host for host in self.new_nodes if self.nodes[host].master]
        return tuple(sorted({*EtcdTopology.of(members).masters, *(self.nodes[host].ip for host in masters)}))

    def master_addresses(self) -> dict[str, str]:
        """By node name: the masters that are there, whatever --limit says, and those that join now."""
        listed = self.live.nodes if self.live else {}
        addresses = {name: node.ips[0] for name, node in listed.items() if node.master and node.ips}
        own = (self.nodes[host] for host in (*self.joined_masters, *self.new_nodes))
        return addresses | {node.name: node.ip for node in own if node.master and node.ips}

    def present_masters(self) -> tuple[str, ...]:
        """The masters' addresses where etcd is apart. A master that came back blank is not among them."""
        listed = self.live.nodes if self.live else {}
        blank = {ip for host in self.new_nodes for ip in self.nodes[host].ips}
        joined = [self.nodes[host] for host in self.joined_masters]
        others = [node for name, node in listed.items() if name not in [own.name for own in joined]]
        ips = [node.ips[0] for node in others if node.master and node.ips] + [node.ip for node in joined if node.ips]
        return tuple(sorted(set(ips) - blank))


def _with_damage(states: Mapping[str, HostState]) -> dict[str, HostState]:
    """What a master says of the cluster does not count if the others know its member's data to be wrong."""
    members = [member for state in states.values() for member in state.members]
    damage = {address(member): member["damage"] for member in members if member["damage"]}

    def corrected(state: HostState) -> HostState:
        if state.member and (cause := damage.get(state.member.ips[0])):
            return replace(state, member_damage=cause, etcd={"trouble": cause})
        cause = damage.get(state.record.ips[0]) if state.record and state.joined else ""
        if not cause:
            return state
        trouble = f"its etcd member is damaged: {cause}"
        return replace(state, cluster=None, api_error=trouble, member_damage=cause, etcd={"trouble": trouble})

    return {host: corrected(state) for host, state in states.items()}
