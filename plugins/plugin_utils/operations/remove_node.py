"""The plan of `remove_node`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ...module_utils.shared import calls, etcd_members, layout
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.etcd_members import EtcdTopology
from ...module_utils.shared.state import LiveCluster
from ..base.problems import Finding, did_you_mean, some, warning
from ..formats import kinds
from ..model.inventory import Spec
from ..model.observed import Observed
from ..model.stages import Stage
from ..node.firewall import Peers
from ..planning import firewall_plan, former_endpoint
from ..planning.checks import confirmation, drain_checks
from ..planning.checks.membership import check_cluster_name
from ..planning.checks.shared_files import with_split_key
from ..planning.plan import Inputs, Plan


@dataclass(frozen=True)
class LeavingNode:
    name: str
    ip: str
    has_node: bool
    # Its etcd member's health, or None if it has no member.
    healthy_member: bool | None
    # The inventory host, if it answered and has something of this node to clean.
    host: str | None
    is_master: bool = False


@dataclass(frozen=True)
class Removal(Plan):
    leaving_nodes: tuple[LeavingNode, ...] = ()
    # The masters and members that stay.
    etcd: EtcdTopology = EtcdTopology(())  # noqa: RUF009
    peers: Peers = field(default_factory=dict)
    deletes_backups: bool = False
    summary: tuple[str, ...] = ()
    final_lines: tuple[str, ...] = ()

    @property
    def members(self) -> list[LeavingNode]:
        """Unhealthy members go first, which only helps the quorum."""
        members = [node for node in self.leaving_nodes if node.healthy_member is not None]
        return sorted(members, key=lambda node: bool(node.healthy_member))

    @property
    def masters(self) -> list[LeavingNode]:
        return [node for node in self.leaving_nodes if node.is_master]

    def request(self, nodes: Mapping[str, str], timeout: int) -> calls.Leave:
        return {"nodes": nodes, "etcd": self.etcd.addresses, "masters": self.etcd.masters_apart, "timeout": timeout}


def check_request(spec: Spec) -> Iterable[Finding]:
    if not spec.common.remove and "remove" not in spec.invalid:
        yield Finding(
            None, "slipway_remove is missing or empty, and has no default. Name the nodes: -e slipway_remove=w1,w2."
        )
    yield from confirmation.check(spec)
    if outside := [host for host in spec.roster.hosts_and_etcd if host not in spec.in_play]:
        yield Finding(
            None,
            f"--limit leaves out {some(outside)}, but a removal concerns every node. Choose the nodes with"
            " slipway_remove alone.",
        )


def _check_cas(observed: Observed) -> Iterable[Finding]:
    """Most clusters have the default name, so only the CA tells them apart."""
    master = observed.joined_masters[0]
    known = observed.lineage(observed.states[master].cas())
    for host, state in observed.states.items():
        if known and state.record and state.ca and not known & state.cas():
            yield Finding(
                host, f"it belongs to another cluster than {master}, for their CAs differ. Check the inventory."
            )


def _without_gateways(observed: Observed, live: LiveCluster) -> Observed:
    """An unreachable host's address is its SSH target, which may be another node that forwards a port to it."""

    def is_anothers(ip: str, host: str) -> bool:
        holders = {name for name, node in live.nodes.items() if ip in node.ips}
        return ip != kinds.as_ip(host) and any(
            node.name in holders or (other in observed.states and ip in node.ips)
            for other, node in observed.nodes.items()
            if other != host
        )

    guessed = {
        host: replace(node, ips=tuple(ip for ip in node.ips if not is_anothers(ip, host)))
        for host, node in observed.nodes.items()
        if host not in observed.states
    }
    return replace(observed, nodes={**observed.nodes, **guessed})


def _resolve(word: str, observed: Observed, live: LiveCluster) -> set[tuple[str, str]]:
    """The name and address of each node that `word` may mean. Addresses are compared whole."""
    wanted = kinds.as_ip(word) or word.lower()
    known = {name: node.ips[0] if node.ips else "" for name, node in live.nodes.items()}
    known |= {
        member["name"] or etcd_members.address(member): etcd_members.address(member)
        for member in live.members
        if etcd_members.address(member) not in known.values()
    }
    matches = {(name, ip) for name, ip in known.items() if wanted in (name, ip)}
    matches |= {(name, known[name]) for name, node in live.nodes.items() if wanted in node.ips}
    for host, node in observed.nodes.items():
        if wanted in (host.lower(), node.name, *node.ips):
            # The address of a host that did not answer is only a guess, so its name counts first.
            by_name = [(name, ip) for name, ip in known.items() if name == node.name]
            by_ip = [(name, ip) for name, ip in known.items() if ip in node.ips]
            matches |= set(by_name or by_ip or [(node.name or host, node.ips[0] if node.ips else "")])
    return matches


def _leaving_node(name: str, ip: str, observed: Observed, live: LiveCluster) -> LeavingNode:
    member = etcd_members.member_at(live.members, ip) if ip else None
    hosts = [
        host
        for host, state in observed.states.items()
        if state.owned and (observed.nodes[host].name == name or state.member) and ip in observed.nodes[host].ips
    ]
    is_master = bool(member) if observed.is_stacked else ip in observed.present_masters()
    healthy = member["healthy"] if member else None
    return LeavingNode(name, ip, name in live.nodes, healthy, next(iter(hosts), None), is_master)


def make(inputs: Inputs) -> Removal:
    observed = inputs.observed.as_recorded().everyone
    live, findings = observed.live, list(check_cluster_name(observed))
    if live is None:
        reasons = [f"{host}: {observed.states[host].api_error}" for host in observed.joined_masters]
        reasons += [f"{host} is unreachable" for host in observed.spec.roster.masters if host in observed.unreachable]
        cause = "; ".join(reasons) or "none has joined one"
        text = f"No master serves the cluster ({cause}). A node can leave only while etcd has quorum."
        return Removal([*findings, Finding(None, text)])
    findings = findings or list(_check_cas(observed))
    try:
        return _choose(_without_gateways(observed, live), live, findings)
    except HostError as error:  # From etcd.member_at.
        return Removal([*findings, Finding(None, str(error))])


def _choose(observed: Observed, live: LiveCluster, findings: list[Finding]) -> Removal:
    leaving_nodes: dict[str, LeavingNode] = {}
    for word in observed.spec.common.remove:
        matches = sorted(_resolve(word, observed, live))
        if len(matches) == 1:
            leaving_nodes[matches[0][0]] = _leaving_node(*matches[0], observed, live)
        elif matches:
            choices = " or ".join(f"{name} at {ip}" for name, ip in matches)
            findings.append(Finding(None, f"slipway_remove {word} could mean {choices}. Give the address."))
        else:
            hint = did_you_mean(word, [*live.nodes, *observed.nodes])
            text = f"slipway_remove {word} is neither a node of the cluster nor a host of the inventory.{hint}"
            findings.append(Finding(None, f"{text} The nodes are {some(live.nodes, 20)}."))
    return _schedule(
        observed, live, Removal(findings, leaving_nodes=tuple(leaving_nodes.values()), deletes_backups=True)
    )


def _schedule(observed: Observed, live: LiveCluster, plan: Removal) -> Removal:
    gone_ips, gone_names = {node.ip for node in plan.leaving_nodes}, {node.name for node in plan.leaving_nodes}
    staying = [
        host
        for host in observed.in_play
        if observed.states[host].joined and observed.nodes[host].name not in gone_names
    ]
    leaders = [host for host in staying if observed.states[host].cluster]
    etcd = EtcdTopology.of(member for member in live.members if etcd_members.address(member) not in gone_ips)
    if not observed.is_stacked:
        etcd = EtcdTopology(tuple(ip for ip in observed.present_masters() if ip not in gone_ips), etcd.addresses)
    findings = [*plan.findings, *_check_quorum(live, plan, etcd, has_leader=bool(leaders))]
    findings += _check_keys(observed, plan)
    findings += drain_checks.check_pods(observed, [node.name for node in plan.leaving_nodes])
    former = former_endpoint.found(observed)
    for node in (node for node in plan.masters if node.ip == former_endpoint.master_behind(former)):
        if node.host and observed.states[node.host].cluster:
            text = f"the cluster's clients reach the API at {former}. Move them first with upgrade.yml, at any version."
            findings.append(Finding(node.host, text))
    for node in plan.leaving_nodes:
        if node.host is None and not any(node.ip in observed.nodes[host].ips for host in observed.states):
            text = "it is unreachable or is not in the inventory, so it is not cleaned."
            keys = f" Its disk has the cluster's keys, also in {layout.BACKUP_DIR}." if node.is_master else ""
            findings.append(warning(node.name, f"{text} Reset it before it is used again.{keys}"))
    for host, state in observed.states.items():
        if state.foreign_traces and not state.owned and observed.nodes[host].name in gone_names:
            findings.append(warning(host, "Slipway has no record of what is on it, so it is not cleaned."))
    if plan.masters:
        others = (host for host in observed.unreachable if observed.nodes[host].is_node)
        for host in (host for host in others if observed.nodes[host].name not in gone_names):
            text = "it is unreachable, so its balancer keeps the old masters. Run site.yml when it is back."
            findings.append(warning(host, text))
    for host in (node.host for node in plan.leaving_nodes if node.host in observed.spec.roster.load_balancers):
        findings.append(warning(host, "it is a load balancer too, and stops being one until site.yml runs again."))
    # All list the masters in their balancers, and those of the control plane list each other in their firewalls.
    told = [*observed.spec.roster.load_balancers, *staying] if plan.masters else []
    if plan.masters or plan.members:
        control_plane = (*observed.joined_masters, *observed.member_hosts)
        told += [host for host in control_plane if observed.nodes[host].ip not in gone_ips]
    stages = {
        Stage.LEADER: leaders[:1],
        Stage.STAYING: list(dict.fromkeys(told)),
        Stage.LEAVING: [node.host for node in plan.leaving_nodes if node.host],
        Stage.LEAVING_MASTERS: [node.host for node in plan.masters if node.host],
    }
    listed = [host for host, node in observed.nodes.items() if node.name in gone_names or gone_ips & set(node.ips)]
    final_lines = [f"{some(sorted(gone_names), 20)} left the cluster."]
    final_lines += [f"Take {some(listed, 20)} out of the inventory, or site.yml joins it again."] if listed else []
    if plan.members and not observed.is_stacked:
        final_lines.append("Then run site.yml, which takes those members off the API servers' list.")
    summary = tuple(_describe(node, observed) for node in plan.leaving_nodes)
    plan = replace(plan, is_repair=all(_has_failed(node, observed, live) for node in plan.leaving_nodes))
    plan = replace(plan, peers=firewall_plan.peers(observed, [*etcd.masters, *etcd.addresses]))
    return replace(plan, findings=findings, stages=stages, etcd=etcd, summary=summary, final_lines=tuple(final_lines))


def _check_keys(observed: Observed, plan: Removal) -> Iterable[Finding]:
    copies = {host: state.authorities[layout.ENCRYPTION] for host, state in with_split_key(observed.states).items()}
    wiped = [node.host for node in plan.leaving_nodes]
    kept = {digest for host, digest in copies.items() if host not in wiped}
    for host in (host for host, digest in copies.items() if digest not in kept):
        text = "it holds an encryption key that the other masters lack, and Secrets may be under it."
        yield Finding(host, f"{text} Run site.yml first, which gives every master all keys.")


def _has_failed(node: LeavingNode, observed: Observed, live: LiveCluster) -> bool:
    """Also one that an interrupted removal has begun with."""
    state = observed.states[node.host] if node.host else None
    if node.healthy_member and not node.has_node and not observed.is_stacked:
        return False
    if not (node.has_node and live.nodes[node.name].ready) or node.healthy_member is False:
        return True
    if state is None:
        return any(observed.nodes[host].name == node.name for host in observed.unreachable)
    return state.resetting or bool(state.record and state.record.master and not state.cluster)


def _describe(node: LeavingNode, observed: Observed) -> str:
    steps = {
        "drain": node.has_node,
        "leave etcd": node.healthy_member is not None,
        "clean the host": node.host,
        f"delete its backups in {layout.BACKUP_DIR}": node.host and observed.states[node.host].all_backups,
        "delete the Node": node.has_node,
    }
    todo = ", ".join(step for step, due in steps.items() if due)
    return f"{node.name} at {node.ip or 'no known address'} - {todo or 'already gone'}"


def _check_quorum(live: LiveCluster, plan: Removal, staying: EtcdTopology, *, has_leader: bool) -> Iterable[Finding]:
    order = [member for node in plan.members if (member := etcd_members.member_at(live.members, node.ip))]
    left = [member for member in live.members if member not in order and not member["learner"]]
    names = some(node.name for node in plan.members or plan.masters)
    noun = "master" if staying.apart is None or not staying.masters else "member"
    if (live.members and not left) or not staying.masters:
        yield Finding(
            None, f"Removing {names} would remove the last {noun}. To take the cluster down, use the playbook reset."
        )
    elif not all(etcd_members.quorum_without(live.members, order[: count + 1]) for count in range(len(order))):
        down = some(etcd_members.label(member) for member in left if not member["healthy"])
        yield Finding(
            None, f"Removing {names} would cost etcd its quorum, because {down} is down. Repair or remove that first."
        )
    elif not has_leader:
        yield Finding(None, "No master that stays is reachable and has a ready API server. Repair one first.")
    elif order and len(left) % 2 == 0:
        yield warning(
            None,
            f"{len(left)} {noun}s stay, which survive no more failures than {len(left) - 1}. Add or remove another.",
        )
