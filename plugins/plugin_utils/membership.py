"""Who founds, who leads and who joins. `master0` is a job, and a host that does not answer is unknown, never empty."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ..module_utils import credentials, etcd, layout
from ..module_utils.process import HostError
from . import identity
from .identity import Node
from .inventory import Spec
from .problems import Finding, some, warning
from .state import HostState, LiveCluster


@dataclass(frozen=True)
class Survey:
    """All that is known before the plan."""

    spec: Spec
    nodes: Mapping[str, Node]
    states: Mapping[str, HostState]
    # Why each host that was asked gave no answer.
    silent: Mapping[str, str]

    @property
    def joined_masters(self) -> list[str]:
        """Those with a ready API server come first."""
        joined = [host for host in self.spec.roster.masters if host in self.states and self.states[host].joined]
        return sorted(joined, key=lambda host: self.states[host].cluster is None)

    @property
    def live(self) -> LiveCluster | None:
        return next((self.states[host].cluster for host in self.joined_masters), None)

    @property
    def playing(self) -> list[str]:
        return [host for host in self.spec.roster.hosts if host in self.spec.in_play and host in self.states]

    @property
    def newcomers(self) -> list[str]:
        """Those that an interrupted run began with come first: etcd may already count on them."""
        return sorted(
            (host for host in self.playing if not self.states[host].joined),
            key=lambda host: not self.states[host].record,
        )

    @property
    def founder(self) -> str | None:
        if self.joined_masters:
            return None
        masters = [host for host in self.spec.roster.masters if host in self.states]
        begun = [host for host in masters if (record := self.states[host].record) and record.founder]
        return next(iter(begun or [host for host in masters if host in self.spec.in_play]), None)

    @property
    def encrypted(self) -> bool:
        """Whether Secrets are encrypted at rest: as the cluster was founded, else as the settings say."""
        for record in filter(
            None, (self.states[host].record for host in self.spec.roster.masters if host in self.states)
        ):
            return record.fixed.get("encrypt_secrets") == "true"
        return self.spec.common.encrypt_secrets is not False

    @property
    def key_holders(self) -> list[str]:
        needed = {*credentials.AUTHORITY_FILES, *([layout.ENCRYPTION] if self.encrypted else [])}
        return [host for host in self.joined_masters if needed <= set(self.states[host].authorities)]

    @property
    def keeper(self) -> str | None:
        return next(iter(self.key_holders), self.founder)

    def backends(self) -> tuple[str, ...]:
        """The masters that are there, whatever the inventory and --limit say, and those that join now."""
        live = self.live
        present = (
            [etcd.address(each) for each in live.members]
            if live
            else [self.nodes[host].ip for host in self.joined_masters]
        )
        return tuple(sorted({*present, *(self.nodes[host].ip for host in self.newcomers if self.nodes[host].master)}))


def survey(spec: Spec, states: Mapping[str, HostState], silent: Mapping[str, str]) -> tuple[Survey, list[Finding]]:
    """Of the nodes alone, with what is wrong in their names and addresses."""
    hosts = set(spec.roster.hosts)
    states = {host: state for host, state in states.items() if host in hosts}
    nodes, findings = identity.identify(spec, states)
    return Survey(spec, nodes, states, {host: why for host, why in silent.items() if host in hosts}), findings


def check(survey: Survey) -> Iterable[Finding]:
    yield from check_one_cluster(survey)
    yield from _silent_hosts(survey)
    yield from check_parts(survey)
    if survey.joined_masters:
        try:
            yield from _existing(survey)
        except HostError as error:  # From etcd.member_at.
            yield Finding(None, str(error))
    else:
        yield from _founding(survey)


def check_parts(survey: Survey) -> Iterable[Finding]:
    for host, state in survey.states.items():
        if state.record and state.record.master != survey.nodes[host].master:
            was = "master" if state.record.master else "worker"
            yield Finding(
                host,
                f"it joined as a {was}, and a node cannot change its part. Put it back in its group, or remove it and"
                " add it again.",
            )
        elif state.traces and not state.record:
            yield Finding(
                host,
                f"it holds a Kubernetes node that Slipway did not install ({state.traces[0]}). Reset it with the tool"
                " that did, or leave it out.",
            )


def check_one_cluster(survey: Survey) -> Iterable[Finding]:
    camps = defaultdict(list)
    for host, state in survey.states.items():
        if state.ca and state.record:
            camps["".join(state.ca.split())].append(host)
    if len(camps) > 1:
        groups = "; ".join(some(hosts) for hosts in camps.values())
        yield Finding(
            None,
            f"The hosts belong to different clusters, for their CAs differ: {groups}. List one cluster's hosts, or"
            " reset the others.",
        )
        return
    shared = [survey.states[host].authorities for host in survey.joined_masters]
    for name in credentials.SHARED_FILES:
        if len({each[name] for each in shared if name in each}) > 1:
            yield Finding(
                None,
                f"/etc/kubernetes/{name} differs between {some(survey.joined_masters)}. Delete the wrong copies, and"
                " they are replaced.",
            )


def _silent_hosts(survey: Survey) -> Iterable[Finding]:
    live = survey.live
    live_ips = {ip for node in live.nodes.values() for ip in node.ips} if live else set()
    for host, reason in survey.silent.items():
        node = survey.nodes[host]
        if live and (node.name in live.nodes or live_ips & set(node.ips) or host not in survey.spec.in_play):
            yield warning(host, f"it does not answer, and is left as it is ({reason})")
        elif node.master and not live:
            yield Finding(
                host,
                f"this master does not answer ({reason}). It may hold the cluster, and no other master serves one, so"
                " none is founded or changed. Bring it back, or take it out of the inventory.",
            )
        elif live or not survey.joined_masters:
            yield Finding(host, f"it does not answer ({reason}). Bring it up, or leave it out with --limit.")


def _founding(survey: Survey) -> Iterable[Finding]:
    founder = survey.founder
    if holders := [host for host, state in survey.states.items() if state.record and host != founder]:
        if not any(survey.nodes[host].master for host in survey.silent):
            yield Finding(
                None,
                f"{some(holders)} joined a cluster that none of the masters holds, so no new one is founded."
                " List that cluster's masters, or reset these hosts.",
            )
    elif founder not in survey.spec.in_play and not survey.silent:
        yield Finding(None, f"There is no cluster yet, and --limit leaves out {founder or 'every master'}. Include it.")


def _existing(survey: Survey) -> Iterable[Finding]:
    live = survey.live
    if survey.keeper is None:
        yield Finding(
            None,
            "No master that answered has all CA keys in /etc/kubernetes/pki, and the encryption key if there was one."
            " Put them back from a backup; they are never made anew.",
        )
    if live is None:
        trouble = "; ".join(f"{host}: {survey.states[host].api_trouble}" for host in survey.joined_masters)
        if survey.newcomers:
            yield Finding(
                None,
                f"{some(survey.newcomers)} cannot join, for no API server is ready ({trouble}). Mend the masters first,"
                " with --limit.",
            )
        else:
            yield warning(None, f"No API server is ready ({trouble}).")
        return
    owners = {ip: name for name, node in live.nodes.items() for ip in node.ips}
    for host in survey.newcomers:
        yield from _against_live(survey.nodes[host], live, owners)
    for host in survey.joined_masters:
        if survey.nodes[host].ips and not etcd.member_at(live.members, survey.nodes[host].ip):
            yield Finding(
                host,
                "this master is no longer a member of etcd. Take it out of the inventory, or reset it so that it can"
                " join again.",
            )
    names, ips = (
        {node.name for node in survey.nodes.values()},
        {ip for node in survey.nodes.values() for ip in node.ips},
    )
    strays = [name for name, node in live.nodes.items() if name not in names and not ips & set(node.ips)]
    # A host outside --limit may be known only by an address that is not its node's.
    if strays and all(node.name for node in survey.nodes.values()):
        yield warning(
            None,
            f"The cluster has nodes that the inventory lacks: {some(strays, 20)}. They stay until they are removed.",
        )


def _against_live(node: Node, live: LiveCluster, owners: Mapping[str, str]) -> Iterable[Finding]:
    namesake = live.nodes.get(node.name)
    way_out = "Remove that node first"
    if namesake and node.ips and namesake.ips and node.ip not in namesake.ips:
        yield Finding(
            node.host,
            f"the cluster already has a node {node.name}, at {namesake.ips[0]}. {way_out}, or set another"
            " slipway_node_name.",
        )
    elif node.ips and owners.get(node.ip, node.name) != node.name:
        yield Finding(
            node.host,
            f"the cluster's node {owners[node.ip]} has the address {node.ip}. {way_out}, or set slipway_node_name to"
            f" {owners[node.ip]}.",
        )
    elif node.ips and not node.master and etcd.member_at(live.members, node.ip):
        yield Finding(
            node.host, f"the cluster has a master at {node.ip}, and this host is listed as a worker. {way_out}."
        )


def joined_only(spec: Spec, states: Mapping[str, HostState]) -> tuple[Spec, list[Finding]]:
    """Joining is left to `site`."""
    blank = [host for host in spec.roster.hosts if host in states and not states[host].joined]
    if not any(host in states and states[host].joined for host in spec.roster.masters):
        return spec, [
            Finding(None, "No master that answered has joined a cluster. Check the inventory, or run site.yml.")
        ]
    findings = (
        [warning(None, f"Left out, for they have not joined: {some(blank)}. site.yml adds them.")] if blank else []
    )
    return replace(spec, in_play=spec.in_play - set(blank)), findings
