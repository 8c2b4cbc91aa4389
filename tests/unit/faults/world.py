"""Hosts with power, a network and etcd, in memory, and a client that writes to them."""

from dataclasses import dataclass, field, replace

from plugins.module_utils.shared import layout
from unit import builders

API, CORRUPT = "kube-apiserver", "corrupt"


@dataclass(eq=False)
class Store:
    """One cluster of etcd, and what Kubernetes keeps in it."""

    # Whether each member votes, by host.
    members: dict
    nodes: dict = field(default_factory=dict)
    stored: dict = field(default_factory=dict)
    has_dns: bool = False


@dataclass
class Machine:
    state: object
    # The components that start when it has power, with the version of each.
    pods: dict = field(default_factory=dict)
    # Its member's data: None, CORRUPT, or a Store with the writes that this member has.
    store: object = None
    writes: frozenset = frozenset()
    # The CAs with their keys.
    keys: dict = field(default_factory=dict)


def ip_of(host):
    return f"192.0.2.{10 * (1 + host.startswith('w')) + int(host[1:])}"


def blank(host):
    return Machine(builders.host(ip_of(host)))


class World:
    def __init__(self, hosts):
        self.machines = {host: blank(host) for host in hosts}
        # Without power, or cut off from the other hosts while the controller still reaches them.
        self.off, self.cut = set(), set()
        self.acknowledged, self._written = set(), 0
        # Components that are between two processes, and their host.
        self.restarting = {}, None

    def finish_restart(self):
        pods, host = self.restarting
        if pods:
            self.machines[host].pods |= pods
        self.restarting = {}, None

    def update(self, host, **fields):
        self.machines[host].state = replace(self.machines[host].state, **fields)

    def runs(self, host, pod):
        return host not in self.off and pod in self.machines[host].pods

    def reaches(self, host, other):
        return other not in self.off and (host == other or not {host, other} & self.cut)

    def has_member(self, host):
        store = self.machines[host].store
        return self.runs(host, "etcd") and isinstance(store, Store) and host in store.members

    def peers(self, host):
        """The members that run and that this one reaches, itself included."""
        store = self.machines[host].store
        running = [other for other in store.members if self.has_member(other)] if self.has_member(host) else []
        return [other for other in running if self.machines[other].store is store and self.reaches(host, other)]

    def has_quorum(self, host):
        members = self.machines[host].store.members if self.has_member(host) else {}
        return sum(members[other] for other in self.peers(host)) > sum(members.values()) // 2

    def serves(self, host):
        return self.runs(host, API) and self.has_quorum(host) and self.machines[host].store.members[host]

    def serving(self, origin=None):
        return [host for host in self.machines if self.serves(host) and (not origin or self.reaches(origin, host))]

    def write(self):
        """Through each API server that is ready. A leader has all that its voters have, and nothing else."""
        for host in self.serving():
            self._written += 1
            members, peers = self.machines[host].store.members, self.peers(host)
            known = frozenset([self._written]).union(*(self.machines[peer].writes for peer in peers if members[peer]))
            for peer in peers:
                self.machines[peer].writes = known
            self.acknowledged.add(self._written)

    def members(self, host):
        """As `Etcd.members` gives them."""
        store = self.machines[host].store

        def member(other):
            is_healthy = self.reaches(host, other) and self.machines[other].store is store and self.has_quorum(other)
            return builders.member(ip_of(other), name=other, healthy=is_healthy) | {"learner": not store.members[other]}

        return list(map(member, store.members))

    def observe(self, host):
        machine = self.machines[host]
        state = machine.state
        state = replace(state, traces=[*state.traces, *[layout.ETCD_DIR] * (machine.store is not None)])
        if not (state.joined and state.record.master) or state.resetting:
            return state
        member = {"trouble": "no answer"}
        if self.has_member(host):
            leads = self.has_quorum(host) and self.peers(host)[0] == host
            member = {"version": "3.6.5", "leads": leads, "has_leader": self.has_quorum(host), "alarms": []}
            member |= {"members": self.members(host)}
        damage = {None: "it has lost its data", CORRUPT: "it exits"}.get(machine.store, "")
        live = self._live(host) if self.serves(host) else None
        return replace(state, cluster=live, api_error="" if live else "no answer", etcd=member, member_damage=damage)

    def _live(self, host):
        store = self.machines[host].store

        def node(name):
            version = self.machines[name].pods.get("kubelet")
            is_ready = bool(version) and self.reaches(host, name)
            return replace(store.nodes[name], ready=is_ready, version=f"v{version}" if version else "")

        dns = {"installed": store.has_dns, "corefile": "", "nodes": [], "ready": 2, "image": None}
        nodes = {name: node(name) for name in store.nodes}
        live = builders.live_cluster(nodes=nodes, members=self.members(host), stored=dict(store.stored), dns=dns)
        return replace(live, version=f"v{self.machines[host].pods[API]}")
