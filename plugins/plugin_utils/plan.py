"""The plan: a pure function of the spec and the observed state. It gives each host a verb, or refuses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from ..module_utils import etcd, gate, stored
from . import (
    addons,
    authorities,
    cidrs,
    cluster_wide,
    fixed_settings,
    host_checks,
    host_plan,
    host_tools,
    load_balancers,
    membership,
    node_config,
    probes,
)
from .changes import Change
from .host_plan import HostPlan
from .identity import Node
from .inventory import Spec
from .membership import Survey
from .problems import Finding, Refusal, warning
from .state import HostState, LiveCluster
from .supply import Supply
from .target import Cluster, Target

_SHARED_RANGES = {"pod_cidr", "service_cidr", "node_prefix", "node_prefix_ipv6"}
# Few, for a node keeps its connections to the API server that it found first.
_EARLY_WORKERS = 10


@dataclass(frozen=True)
class Plan:
    findings: list[Finding]
    # What each host tries to reach before anything changes.
    probes: Mapping[str, list[probes.Probe]]
    # The rest is there only if no finding is fatal.
    cluster: Cluster | None = None
    nodes: Mapping[str, Node] = field(default_factory=dict)
    hosts: Mapping[str, HostPlan] = field(default_factory=dict)
    # The hosts of each play, in order.
    stages: Mapping[str, list[str]] = field(default_factory=dict)
    cluster_changes: Mapping[str, list[Change]] = field(default_factory=dict)
    marks: Mapping[str, cluster_wide.Marks] = field(default_factory=dict)
    # Nodes whose host came back blank. Their Node objects go before they join again.
    replaced: tuple[str, ...] = ()
    fronts: Mapping[str, load_balancers.Front] = field(default_factory=dict)
    # What changes on each of those.
    front_changes: Mapping[str, list[Change]] = field(default_factory=dict)


def make(
    spec: Spec,
    states: Mapping[str, HostState],
    silent: Mapping[str, str],
    supply: Supply | None,
    now: datetime,
    new_password: str = "",
    operation: str = "site",
) -> Plan:
    """With no supply, its own problem is among the spec's findings, and only the checks that do without it run."""
    survey, naming = membership.survey(spec, states, silent)
    made = _of_nodes(survey, naming, supply, now, new_password, operation)
    if operation == "renew_certs":
        return made
    known = all(survey.nodes[host].ips for host in survey.states)
    return with_load_balancers(
        made, spec, states, silent, survey.backends() if known else (), founding=not survey.joined_masters
    )


def with_load_balancers(
    made: Plan,
    spec: Spec,
    states: Mapping[str, HostState],
    silent: Mapping[str, str],
    backends: tuple[str, ...],
    *,
    founding: bool,
) -> Plan:
    fronts, findings = load_balancers.plan(spec, states, silent, backends, founding=founding)
    found = {
        host: [c for each in front.differences(states[host]).values() for c in each] for host, front in fronts.items()
    }
    # With no master in sight there is no list to give them.
    changing = {host: each for host, each in found.items() if each and backends}
    stages = {**made.stages, "load_balancers": list(changing)}
    return replace(made, findings=made.findings + findings, stages=stages, fronts=fronts, front_changes=changing)


def _of_nodes(
    survey: Survey, naming: list[Finding], supply: Supply | None, now: datetime, new_password: str, operation: str
) -> Plan:
    completed = completed_settings(survey.spec)
    if survey.spec.common.encrypt_secrets is None and not survey.encrypted:
        completed["encrypt_secrets"] = False
        survey = replace(survey, spec=survey.spec.with_settings(**completed))
    spec, nodes, states = survey.spec, survey.nodes, survey.states
    findings = [*spec.findings, *naming, *membership.check(survey), *check(survey, supply, now, operation)]
    reach = probes.wanted(survey)
    early = {host: probes.before_any_change(each, survey) for host, each in reach.items()}
    leader, keeper = next(iter(survey.joined_masters), survey.founder), survey.keeper
    if not (supply and leader and keeper and all(nodes[host].ips and nodes[host].name for host in states)):
        return Plan(findings, early)
    cluster = Cluster(
        with_kubeadm_images(supply, states),
        survey.backends(),
        leader,
        keeper,
        survey.founder is not None,
        registry_password=registry_password(states, survey.joined_masters) or new_password,
        operation=operation,
        is_partial=_is_partial(survey, supply, operation),
        completed=completed,
    )
    targets = {host: Target(spec.settings[host], nodes[host], states[host], cluster) for host in states}
    findings += check_targets(survey, targets)
    if any(finding.fatal for finding in findings) or not survey.playing:
        return Plan(findings, early)
    return _schedule(survey, targets, Plan(findings, early, cluster), reach, now)


def completed_settings(spec: Spec) -> dict[str, Any]:
    return {name: getattr(spec.common, name) for name in ("api_endpoint", "cni_encapsulation")}


def with_kubeadm_images(supply: Supply, states: Mapping[str, HostState]) -> Supply:
    """A bundle lists them. Online, any host with this version's kubeadm does."""
    listed = (state.images_of_kubeadm(str(supply.version)) for state in states.values())
    return replace(supply, kubeadm_images=supply.kubeadm_images or tuple(next(filter(None, listed), ())))


def registry_password(states: Mapping[str, HostState], masters: Iterable[str]) -> str | None:
    return next(filter(None, (states[host].registry_password for host in masters)), None)


def _is_partial(survey: Survey, supply: Supply, operation: str) -> bool:
    """With a bundle and no registry, a node has only the images that a run has brought it."""
    inside = {survey.nodes[host].name for host in survey.playing}
    outside = (
        [node for name, node in survey.live.nodes.items() if name not in inside and node.ready] if survey.live else []
    )
    lagging = [
        node
        for node in outside
        if operation == "upgrade" or (node.version and not node.version.startswith(f"v{supply.version}"))
    ]
    return bool(lagging) and supply.offline and not survey.spec.common.embedded_registry


def check_targets(survey: Survey, targets: Mapping[str, Target]) -> Iterable[Finding]:
    for host, target in targets.items():
        yield from host_checks.check_documents(target)
        if host in survey.spec.in_play and target.state.arch and target.cluster.operation != "renew_certs":
            yield from host_checks.check_target(target)


def check(survey: Survey, supply: Supply | None, now: datetime, operation: str) -> Iterable[Finding]:
    spec, states, live = survey.spec, survey.states, survey.live
    yield from host_checks.check_clocks(states)
    yield from load_balancers.check_inventory(spec)
    # What a new cluster gets, it keeps.
    yield from (Finding(None, text, fatal=lasts and not survey.joined_masters) for text, lasts in spec.unheeded)
    for host, state in states.items():
        fixed = fixed_settings.of(spec.settings[host], supply) if supply else {}
        loose = {*spec.invalid, *(() if operation == "site" else ("version", "etcd_version"))}
        yield from fixed_settings.check(host, state, {name: fixed[name] for name in fixed if name not in loose})
        yield from host_checks.check_unfinished(host, state, operation)
    for host in survey.playing:
        settings = replace(spec.settings[host], cni=supply.cni) if supply else spec.settings[host]
        yield from host_checks.check_machine(
            host, survey.nodes[host].master, settings, states[host], supply.version.minor if supply else None
        )
        yield from host_tools.check(host, settings, states[host], supply) if supply else ()
    if not _SHARED_RANGES & spec.invalid:
        count = len(
            {node.name or node.host for node in survey.nodes.values() if node.name or not live}
            | set(live.nodes if live else ())
        )
        yield from (Finding(None, text) for text in cidrs.complaints(spec.common, count))
        for host, state in states.items():
            yield from cidrs.check_node(spec.common, survey.nodes[host], state)
    if spec.common.embedded_registry and not (spec.common.bundle or "bundle" in spec.invalid):
        yield Finding(
            None,
            "slipway_embedded_registry is filled from a bundle, and slipway_bundle is not set. Set it, or turn the"
            " registry off.",
        )
    if supply and supply.cni == "routed":
        others = [ip for node in live.nodes.values() for ip in node.ips] if live else []
        yield from cidrs.check_one_segment([survey.nodes[host] for host in states], states, others)
    try:
        authorities.users_own(spec.common, states[survey.keeper].ca if survey.keeper else "", now)
    except Refusal as refusal:
        yield Finding(None, str(refusal))


def _of_host(target: Target, live: LiveCluster | None, now: datetime) -> HostPlan:
    # A restart of the kubelet brings a deleted Node object back.
    restart = ["kubelet"] if live and target.node.name not in live.nodes else []
    made = host_plan.make(target, now, restart=restart, api_is_down=live is None)
    expired = target.state.joined and node_config.has_expired(target, now)
    return host_plan.certificates_first(made, target) if expired else made


def _schedule(
    survey: Survey, targets: Mapping[str, Target], draft: Plan, reach: Mapping[str, list[probes.Probe]], now: datetime
) -> Plan:
    spec, live, playing = survey.spec, survey.live, survey.playing
    cluster = targets[playing[0]].cluster
    hosts = {host: _of_host(targets[host], live, now) for host in playing}
    stages = _stages(survey, hosts, cluster)
    joining = stages["joining_masters"]
    for place, host in enumerate(joining):
        blank = tuple(hosts[later].node.ip for later in joining[place + 1 :] if not hosts[later].state.record)
        hosts[host] = replace(hosts[host], blank_masters=blank)
    for host in survey.newcomers:
        hosts[host] = replace(hosts[host], probes=reach.get(host, []))

    findings = [*draft.findings, *_check_gate(survey, hosts, stages)]
    storing = cluster_wide.stored_differences(targets[cluster.leader], live)
    everywhere = [each for each in storing if each.subject in ("kube-proxy", stored.NETWORK)]
    if cluster.is_partial and everywhere:
        storing = [each for each in storing if each not in everywhere]
        text = "kube-proxy, the network and CoreDNS wait for a run with every node, which brings all their images."
        findings.append(warning(None, text))
    running = cluster_wide.other_network_version(targets[cluster.leader], live)
    if running and cluster.operation == "site":
        storing = [each for each in storing if each.subject != stored.NETWORK]
        text = (
            f"The cluster runs {cluster.supply.cni} {running}, and these settings give"
            f" {cluster.supply.network_version}. The network is left as it is until you run upgrade.yml."
        )
        findings.append(warning(None, text))
    adding = [each for each in storing if each.subject.startswith(addons.PREFIX)]
    stale = not cluster.founding and any(change.subject.startswith("kube") for change in storing)
    # The stored configuration is what later nodes start from, so it follows the masters and never leads them.
    held_back = stale and bool(live and live.stored) and not set(spec.roster.masters) <= spec.in_play
    if held_back:
        findings.append(
            warning(
                None,
                "The cluster's stored configuration is behind the settings. Run again with every master in --limit.",
            )
        )
    marks = {hosts[host].node.name: cluster_wide.marks(hosts[host].node, spec.settings[host]) for host in playing}
    new = [hosts[host].node.name for host in survey.newcomers] + [
        name for name in marks if live and name not in live.nodes
    ]
    closing = cluster_wide.closing_differences(marks, new, targets[cluster.leader], live)
    blank_workers = [
        hosts[host] for host in stages["joining_workers"] if "kubelet.conf" not in hosts[host].state.credentials
    ]
    return replace(
        draft,
        findings=findings,
        cluster=replace(cluster, stale_for_masters=stale, stale_for_workers=held_back),
        nodes={host: survey.nodes[host] for host in survey.states},
        hosts=hosts,
        stages=stages,
        cluster_changes={
            "stored": [] if held_back else [each for each in storing if each not in adding],
            "ready": closing,
            "addons": adding,
        },
        marks=marks,
        replaced=tuple(each.node.name for each in blank_workers if live and each.node.name in live.nodes),
    )


def _stages(survey: Survey, hosts: Mapping[str, HostPlan], cluster: Cluster) -> dict[str, list[str]]:
    joining = [host for host in survey.newcomers if hosts[host].verb == "join"]
    changing = [host for host, each in hosts.items() if each.verb == "update"]
    # The registry needs its certificate, so it comes after the node's own files.
    rolling = [
        host
        for host in changing
        if hosts[host].restarts or hosts[host].changes["node"] or hosts[host].changes.get("registry")
    ]
    masters = [host for host in rolling if hosts[host].node.master]
    ailing = [host for host in masters if hosts[host].state.cluster is None]
    # A master that an interrupted run left half changed is finished before another is touched.
    masters.sort(key=lambda host: len(hosts[host].state.components))
    grows = any(hosts[host].node.master for host in joining)
    rolls = set(rolling)
    workers = [host for host in joining if not hosts[host].node.master]
    closer = [cluster.leader if cluster.leader in hosts else next(iter(hosts))]
    # In a new cluster, the network and the first workers come up while the other masters join.
    overlaps = cluster.founding and grows
    early = _EARLY_WORKERS if overlaps else 0
    return {
        "preparing": [host for host, each in hosts.items() if each.verb != "keep" and host not in rolls],
        "founder": [host for host, each in hosts.items() if each.verb == "found"],
        "expired_masters": [host for host, each in hosts.items() if "certificates" in each.parts],
        "ailing_masters": ailing,
        "joining_masters": [host for host in joining if hosts[host].node.master],
        "changing_masters": [host for host in masters if host not in ailing],
        "early_storer": closer if overlaps else [],
        "early_workers": workers[:early],
        "storer": [] if overlaps else closer,
        "joining_workers": workers[early:],
        "changing_workers": [host for host in rolling if not hosts[host].node.master],
        "bystanders": [
            host
            for host in survey.spec.roster.everyone
            if grows and host not in survey.spec.in_play and host not in survey.silent
        ],
        "closer": closer,
        "finishing": list(dict.fromkeys([*closer, *hosts])),
        "leader": [cluster.leader],
        "keeper": [cluster.keeper],
        # Not hosts, but read with them: a play's `serial` sees no inventory variable.
        "batch": [survey.spec.common.batch],
    }


def _check_gate(survey: Survey, hosts: Mapping[str, HostPlan], stages: Mapping[str, list[str]]) -> Iterable[Finding]:
    """A master that is down, and that this run will not mend, would stop it half way. Say so now."""
    live = survey.live
    if live is None:
        return
    mended = {hosts[host].node.ip for host in (*stages["ailing_masters"], *stages["joining_masters"])}
    members = [member for member in live.members if etcd.address(member) not in mended]
    apis = {
        survey.nodes[host].ip: bool(survey.states[host].cluster)
        for host in survey.joined_masters
        if survey.nodes[host].ip not in mended
    }
    for host in (*stages["joining_masters"], *(host for host in stages["changing_masters"] if hosts[host].restarts)):
        joins = hosts[host].verb == "join"
        if found := gate.obstacles(members, hosts[host].node.ip, apis, stops_etcd=True, joins=joins):
            yield Finding(
                host,
                f"it cannot {'join' if joins else 'be changed'} while {'; '.join(found)}. Repair or remove that master"
                " first.",
            )
