"""Who initialises, who leads and who joins. `master0` is a job, and an unreachable host is unknown, never empty."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

from ....module_utils.shared import etcd_members, layout
from ....module_utils.shared.errors import HostError
from ....module_utils.shared.state import HostState, LiveCluster
from ...base.problems import Finding, some, warning
from ...model.identity import Node
from ...model.inventory import Spec
from ...model.observed import Observed
from . import shared_files

LOST_LEDGER = (
    f"Slipway installed this node, but {layout.LEDGER} is gone, and with it the list of what is Slipway's. Put that"
    " file back from a backup of the host; or take the node out with the playbook remove_node, and reinstall the host."
)


def unlisted_members(observed: Observed) -> list[str]:
    """Masters, and hosts of etcd, that an inventory older than the cluster lacks."""
    listed = [observed.everyone.nodes[host] for host in observed.spec.roster.control_plane]
    known = {word for node in listed for word in (node.name, *node.ips)}
    nodes = observed.live.nodes if observed.live and not observed.is_stacked else {}
    return [name for name, node in nodes.items() if node.master and not known & {name, *node.ips}] + [
        etcd_members.label(member)
        for member in observed.members
        if member["name"] not in known and etcd_members.address(member) not in known
    ]


def check(observed: Observed) -> Iterable[Finding]:
    yield from check_one_cluster(observed)
    yield from _check_unreachable(observed)
    yield from check_roles(observed)
    if observed.joined_masters:
        try:
            yield from _check_existing_cluster(observed)
        except HostError as error:  # From etcd.member_at.
            yield Finding(None, str(error))
    else:
        yield from _check_new_cluster(observed)


def check_roles(observed: Observed) -> Iterable[Finding]:
    for host, state in observed.states.items():
        if state.record and state.record.master != observed.nodes[host].master:
            text = (
                "it joined as a master, and cannot become a worker. Put it back in its group, or remove it and add it"
                " again."
                if state.record.master
                else "it is still a worker. Run site.yml to make it a master, or put it back in its group."
            )
            yield Finding(host, text)
        elif state.has_lost_ledger:
            yield Finding(host, LOST_LEDGER)
        elif state.foreign_traces:
            yield foreign_node(host, state)


def foreign_node(host: str, state: HostState) -> Finding:
    return Finding(
        host,
        f"it holds a Kubernetes node that Slipway did not install ({state.foreign_traces[0]}). Take its cluster over"
        " with adopt.yml, or leave it out. If that cluster is no longer needed, reset it with the tool that made it.",
    )


def check_one_cluster(observed: Observed) -> Iterable[Finding]:
    hosts_by_ca = defaultdict(list)
    lineage_of = cache(lambda cas: frozenset(observed.lineage(cas)))
    for host, state in observed.states.items():
        if state.ca and state.record:
            hosts_by_ca[lineage_of(frozenset(state.cas()))].append(host)
    if len(hosts_by_ca) > 1:
        groups = "; ".join(some(hosts) for hosts in hosts_by_ca.values())
        text = f"The hosts belong to different clusters, for their CAs differ: {groups}. List only one cluster's hosts."
        yield Finding(None, text)
        return
    serving = {host: observed.states[host] for host in observed.joined_masters if observed.states[host].cluster}
    views = {host: set(map(etcd_members.address, state.members)) for host, state in serving.items()}
    ips = {state.record.ips[0] for state in serving.values() if state.record}
    if observed.is_stacked and any(not ips <= view for view in views.values()):
        seen = "; ".join(f"{host} sees {some(sorted(view))}" for host, view in views.items())
        yield Finding(
            None,
            f"The masters serve different clusters of etcd: {seen}. Shut down the one with the wrong data,"
            " whose disk then keeps it, and remove it with the playbook remove_node.",
        )
    yield from shared_files.check(observed)


def _check_unreachable(observed: Observed) -> Iterable[Finding]:
    live = observed.live
    live_ips = {ip for node in live.nodes.values() for ip in node.ips} if live else set()
    for host, reason in observed.unreachable.items():
        node = observed.nodes[host]
        if live and (node.name in live.nodes or live_ips & set(node.ips) or host not in observed.spec.in_play):
            yield warning(host, f"it is unreachable, and is left as it is ({reason})")
        elif node.master and not live:
            yield Finding(
                host,
                f"this master is unreachable ({reason}). It may hold the cluster, and no other master serves one, so"
                " none is initialised or changed. Bring it back, or take it out of the inventory.",
            )
        elif live or not observed.joined_masters:
            yield Finding(host, f"it is unreachable ({reason}). Bring it up, or leave it out with --limit.")


def _check_new_cluster(observed: Observed) -> Iterable[Finding]:
    first = observed.first_master
    if joined := [host for host, state in observed.states.items() if state.record and host != first]:
        if not any(observed.nodes[host].master for host in observed.unreachable):
            yield Finding(
                None,
                f"{some(joined)} joined a cluster that none of the masters holds, so no new one is initialised."
                " List that cluster's masters, or restore its backup. Reset these hosts only if it is no longer"
                " needed.",
            )
    elif first not in observed.spec.in_play and not observed.unreachable:
        yield Finding(None, f"There is no cluster yet, and --limit leaves out {first or 'every master'}. Include it.")


def _check_existing_cluster(observed: Observed) -> Iterable[Finding]:
    live = observed.live
    if observed.ca_holder is None:
        yield Finding(
            None,
            "No reachable master has all CA keys in /etc/kubernetes/pki, and the encryption key if there was one."
            " Put them back from a backup; they are never made anew.",
        )
    if live is None:
        trouble = "; ".join(f"{host}: {observed.states[host].api_error}" for host in observed.joined_masters)
        if observed.new_nodes:
            yield Finding(
                None,
                f"{some(observed.new_nodes)} cannot join, for no API server is ready ({trouble}). Repair the masters"
                " first, with --limit.",
            )
        else:
            yield warning(None, f"No API server is ready ({trouble}).")
        return
    owners = {ip: name for name, node in live.nodes.items() for ip in node.ips}
    for host in observed.new_nodes:
        yield from _check_new_node(observed.nodes[host], live, owners)
    for host in observed.joined_masters if observed.is_stacked else ():
        node = observed.nodes[host]
        if node.ips and not (etcd_members.member_at(live.members, node.ip) or observed.states[host].needs_member):
            yield Finding(
                host,
                f"this master is no longer a member of etcd, which to {observed.joined_masters[0]} is"
                f" {some(member['name'] for member in live.members)}. If it was removed, take it out of the inventory,"
                " or reset it so that it can join again.",
            )
    names = {node.name for node in observed.nodes.values()}
    ips = {ip for node in observed.nodes.values() for ip in node.ips}
    unlisted = [name for name, node in live.nodes.items() if name not in names and not ips & set(node.ips)]
    # A host outside --limit may be known only by an address that is not its node's.
    if unlisted and all(node.name for node in observed.nodes.values()):
        yield warning(
            None,
            f"The cluster has nodes that the inventory lacks: {some(unlisted, 20)}. They stay until they are removed.",
        )


def _check_new_node(node: Node, live: LiveCluster, owners: Mapping[str, str]) -> Iterable[Finding]:
    same_name = live.nodes.get(node.name)
    advice = "Remove that node first"
    if same_name and node.ips and same_name.ips and node.ip not in same_name.ips:
        yield Finding(
            node.host,
            f"the cluster already has a node {node.name}, at {same_name.ips[0]}. {advice}, or set another"
            " slipway_node_name.",
        )
    elif node.ips and owners.get(node.ip, node.name) != node.name:
        yield Finding(
            node.host,
            f"the cluster's node {owners[node.ip]} has the address {node.ip}. {advice}, or set slipway_node_name to"
            f" {owners[node.ip]}.",
        )
    elif node.ips and not (node.master or node.has_member) and etcd_members.member_at(live.members, node.ip):
        text = f"the cluster has a master at {node.ip}, and this host is listed as a worker. {advice}."
        yield Finding(node.host, text)


def joined_only(spec: Spec, states: Mapping[str, HostState]) -> tuple[Spec, list[Finding]]:
    """Joining is left to `site`."""
    blank = [host for host in spec.roster.hosts if host in states and not states[host].joined]
    blank += [host for host in spec.roster.etcd if host in states and not states[host].has_member_service]
    for host in (host for host in spec.roster.masters if host in states and states[host].foreign_traces):
        if not any(state.record for state in states.values()):
            return spec, [foreign_node(host, states[host])]
    if not any(host in states and states[host].joined for host in spec.roster.masters):
        return spec, [Finding(None, "No reachable master has joined a cluster. Check the inventory, or run site.yml.")]
    text = f"Left out, for they have not joined: {some(dict.fromkeys(blank))}. site.yml adds them."
    return replace(spec, in_play=spec.in_play - set(blank)), [warning(None, text)] if blank else []


def check_cluster_name(observed: Observed) -> Iterable[Finding]:
    name = observed.spec.common.cluster_name
    for host in observed.in_play:
        record = observed.states[host].record or observed.states[host].member
        if record and record.fixed["cluster_name"] != name:
            yield Finding(
                host,
                f"it belongs to the cluster {record.fixed['cluster_name']}, and slipway_confirm is {name}. Check the"
                " inventory.",
            )


def check_confirmation(spec: Spec) -> Iterable[Finding]:
    settings = spec.common
    if settings.confirm != settings.cluster_name and not {"confirm", "cluster_name"} & spec.invalid:
        given = f"is {settings.confirm}" if settings.confirm else "is not set"
        advice = f"To go on, add -e slipway_confirm={settings.cluster_name}."
        yield Finding(None, f"slipway_confirm {given}, and must be the cluster's name. {advice}")
