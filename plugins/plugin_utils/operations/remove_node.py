"""`remove_node`: take nodes out of the cluster. A Node goes last, so an interrupted run still finds what is left."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import partial

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.etcd_members import EtcdTopology
from ...module_utils.shared.state import Detail, LiveCluster
from ..base.problems import Finding, did_you_mean, some, warning
from ..formats import kinds
from ..model.inventory import Spec
from ..model.observed import Observed
from ..planning import adopted_endpoint, draining, firewall_plan, plan_summary
from ..planning.checks import membership
from ..planning.checks.shared_files import with_split_key
from ..planning.plan import Inputs, Plan
from ..planning.turn import FINISH, Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..settings.topics import upkeep
from ..tasks.task import Task
from ..turns import departure, load_balancers
from ..turns.departure import Departure, LeavingNode


def check_request(spec: Spec) -> Iterable[Finding]:
    if not spec.common.remove and "remove" not in spec.invalid:
        text = "slipway_remove is missing or empty, and has no default. Name the nodes: -e slipway_remove=w1,w2."
        yield Finding(None, text)
    yield from membership.check_confirmation(spec)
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
            text = f"it belongs to another cluster than {master}, for their CAs differ. Check the inventory."
            yield Finding(host, text)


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


def make(inputs: Inputs) -> Plan:
    observed = inputs.observed.as_recorded().everyone
    live = observed.live
    findings = list(membership.check_cluster_name(observed))
    if live is None:
        reasons = [f"{host}: {observed.states[host].api_error}" for host in observed.joined_masters]
        reasons += [f"{host} is unreachable" for host in observed.spec.roster.masters if host in observed.unreachable]
        cause = "; ".join(reasons) or "none has joined one"
        text = f"No master serves the cluster ({cause}). A node can leave only while etcd has quorum."
        return Plan([*findings, Finding(None, text)])
    findings = findings or list(_check_cas(observed))
    try:
        return _choose(_without_gateways(observed, live), live, findings, inputs.states)
    except HostError as error:  # From etcd.member_at.
        return Plan([*findings, Finding(None, str(error))])


def _choose(observed: Observed, live: LiveCluster, findings: list[Finding], answered: Container[str]) -> Plan:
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
    leaving = _departure(observed, live, tuple(leaving_nodes.values()))
    findings += [
        *_check_quorum(live, leaving),
        *_check_keys(observed, leaving),
        *draining.check_pods(observed, list(leaving_nodes)),
        *_check_hosts(observed, leaving, answered),
    ]
    return Plan(
        findings,
        turns=_turns(observed, leaving, answered),
        is_repair=all(_has_failed(node, observed, live) for node in leaving.nodes),
        summary=[_describe(node, observed) for node in leaving.nodes],
        conclusion=partial(_conclude, _farewell(observed, leaving)),
    )


def _staying(observed: Observed, nodes: Sequence[LeavingNode]) -> list[str]:
    names = {node.name for node in nodes}
    return [
        host for host in observed.in_play if observed.states[host].joined and observed.nodes[host].name not in names
    ]


def _departure(observed: Observed, live: LiveCluster, nodes: tuple[LeavingNode, ...]) -> Departure:
    ips = {node.ip for node in nodes}
    etcd = EtcdTopology.of(member for member in live.members if etcd_members.address(member) not in ips)
    if not observed.is_stacked:
        etcd = EtcdTopology(tuple(ip for ip in observed.present_masters() if ip not in ips), etcd.addresses)
    leader = next((host for host in _staying(observed, nodes) if observed.states[host].cluster), "")
    return Departure(nodes, etcd, leader)


def _turns(observed: Observed, leaving: Departure, answered: Container[str]) -> list[Turn]:
    # All list the masters in their balancers, and those of the control plane list each other in their firewalls.
    told = [*observed.spec.roster.load_balancers, *_staying(observed, leaving.nodes)] if leaving.masters else []
    if leaving.masters or leaving.members:
        ips = {node.ip for node in leaving.nodes}
        told += [
            host for host in (*observed.joined_masters, *observed.member_hosts) if observed.nodes[host].ip not in ips
        ]
    told = [host for host in dict.fromkeys(told) if host in answered]
    peers = firewall_plan.peers(observed, [*leaving.etcd.masters, *leaving.etcd.addresses])
    following = load_balancers.following("Update the balancer and the firewall", peers, leaving.etcd.masters)
    can_carry = departure.wait_for_those_that_stay("Wait until the masters that stay can carry the cluster", leaving)
    are_healthy = departure.wait_for_those_that_stay("Wait until the masters that stay are healthy", leaving)
    masters = [node.host for node in leaving.masters if node.host]
    reachable = [node.host for node in leaving.nodes if node.host]
    return [
        Turn.once("Drain", [departure.drain(leaving), *can_carry]),
        Turn("Take the masters that leave out of the load balancers", told, [following]),
        Turn("Stop the API servers that leave", masters, departure.stop_api(leaving)),
        Turn.once("Shrink etcd", [departure.leave_etcd(leaving), *are_healthy]),
        Turn("Reset the reachable hosts", reachable, departure.clean(leaving, deletes_backups=True)),
        Turn.once(FINISH, [departure.delete_nodes(leaving)]),
    ]


def _farewell(observed: Observed, leaving: Departure) -> list[str]:
    names = {node.name for node in leaving.nodes}
    ips = {node.ip for node in leaving.nodes}
    lines = [f"{some(sorted(names), 20)} left the cluster."]
    if listed := [host for host, node in observed.nodes.items() if node.name in names or ips & set(node.ips)]:
        lines.append(f"Take {some(listed, 20)} out of the inventory, or site.yml joins it again.")
    if leaving.members and not observed.is_stacked:
        lines.append("Then run site.yml, which takes those members off the API servers' list.")
    return lines


def _conclude(lines: Sequence[str], task: Task) -> Sequence[str]:
    return plan_summary.CHECK_MODE if task.checking else lines


def _check_hosts(observed: Observed, leaving: Departure, answered: Container[str]) -> Iterable[Finding]:
    names = {node.name for node in leaving.nodes}
    balancers = observed.spec.roster.load_balancers
    former = adopted_endpoint.in_use(observed)
    for node in (node for node in leaving.masters if node.ip == adopted_endpoint.master_behind(former)):
        if node.host and observed.states[node.host].cluster:
            text = f"the cluster's clients reach the API at {former}. Move them first with upgrade.yml, at any version."
            yield Finding(node.host, text)
    for node in leaving.nodes:
        if node.host is None and not any(node.ip in observed.nodes[host].ips for host in observed.states):
            text = "it is unreachable or is not in the inventory, so it is not cleaned."
            keys = f" Its disk has the cluster's keys, also in {layout.BACKUP_DIR}." if node.is_master else ""
            yield warning(node.name, f"{text} Reset it before it is used again.{keys}")
        if node.host in balancers:
            yield warning(node.host, "it is a load balancer too, and stops being one until site.yml runs again.")
    for host, state in observed.states.items():
        if state.foreign_traces and not state.owned and observed.nodes[host].name in names:
            yield warning(host, "Slipway has no record of what is on it, so it is not cleaned.")
    if leaving.masters:
        away = [host for host in observed.unreachable if observed.nodes[host].is_node]
        away = [host for host in away if observed.nodes[host].name not in names]
        away += [host for host in balancers if host not in answered and host not in observed.nodes]
        yield from (warning(host, load_balancers.KEEPS_OLD_MASTERS) for host in away)


def _check_keys(observed: Observed, leaving: Departure) -> Iterable[Finding]:
    copies = {host: state.authorities[layout.ENCRYPTION] for host, state in with_split_key(observed.states).items()}
    wiped = [node.host for node in leaving.nodes]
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


def _check_quorum(live: LiveCluster, leaving: Departure) -> Iterable[Finding]:
    staying = leaving.etcd
    order = [member for node in leaving.members if (member := etcd_members.member_at(live.members, node.ip))]
    left = [member for member in live.members if member not in order and not member["learner"]]
    names = some(node.name for node in leaving.members or leaving.masters)
    noun = "master" if staying.apart is None or not staying.masters else "member"
    if (live.members and not left) or not staying.masters:
        text = f"Removing {names} would remove the last {noun}. To take the cluster down, use the playbook reset."
        yield Finding(None, text)
    elif not all(etcd_members.quorum_without(live.members, order[: count + 1]) for count in range(len(order))):
        down = some(etcd_members.label(member) for member in left if not member["healthy"])
        text = f"Removing {names} would cost etcd its quorum, because {down} is down. Repair or remove that first."
        yield Finding(None, text)
    elif not leaving.leader:
        yield Finding(None, "No master that stays is reachable and has a ready API server. Repair one first.")
    elif order and len(left) % 2 == 0:
        text = f"{len(left)} {noun}s stay, which survive no more failures than {len(left) - 1}. Add or remove another."
        yield warning(None, text)


OPERATION = Operation(
    make,
    may_follow=Unfinished.RESET | Unfinished.MEMBER_REPLACEMENT,
    may_follow_as_repair=Unfinished.UPGRADE | Unfinished.ROTATION | Unfinished.TRANSITION,
    check_request=check_request,
    uses=usage.only(upkeep.Removals, "embedded_registry", "haproxy_image"),
    observes=(Detail.FRAGILE_PODS,),
)
