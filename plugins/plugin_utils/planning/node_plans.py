"""Holding every host against the settings: each gets a verb and its changes, or the plan is refused."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from ...module_utils.shared import calls, layout
from ...module_utils.shared.state import LiveCluster
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.invariants import present
from ..base.problems import Finding, warning
from ..formats import addons
from ..model.observed import Observed
from ..model.scope import Scope
from ..node import node_config, timers
from ..node.context import Cluster, NodeContext
from . import (
    addon_plan,
    adopted_endpoint,
    api_address_plan,
    cluster_wide,
    etcd_hosts,
    firewall_plan,
    host_plan,
    kubelet_requests,
    move_shares,
    new_addresses,
    own_versions,
    plan,
    probes,
    transitions,
)
from .checks import etcd_checks, membership, move_checks
from .draft import Draft


def make(inputs: plan.Inputs) -> Draft:
    """With no artifacts, the reason is among the spec's findings, and only the checks that do without them run."""
    given = inputs.artifacts
    inputs = own_versions.settled(inputs)
    observed = inputs.observed
    artifacts = inputs.artifacts
    now = inputs.now
    scope = inputs.scope
    if inputs.foreign_masters and not inputs.records:
        # All else that is wrong follows from that.
        foreign = [membership.foreign_node(host, inputs.states[host]) for host in inputs.foreign_masters]
        return Draft(plan.Plan([*observed.spec.findings, *foreign]))
    completed = plan.completed_settings(observed.spec)
    if observed.spec.common.encrypt_secrets is None and not observed.encrypted:
        completed["encrypt_secrets"] = False
        observed = replace(observed, spec=observed.spec.with_settings(**completed))
    spec = observed.spec
    nodes = observed.nodes
    states = observed.states
    kept = own_versions.kept(observed, artifacts, scope)
    findings = [
        *spec.findings,
        *observed.naming,
        *membership.check(observed),
        *etcd_checks.check(observed),
        *plan.check(observed, artifacts, now, scope, keep_version=kept),
    ]
    # Of the playbooks that plan the settings, `karmada` alone writes none.
    if scope & (Scope.ETCD_MEMBERS | Scope.KUBERNETES_VERSION) and "backup_recipients" not in spec.invalid:
        findings += (Finding(None, text) for text in timers.complaints(spec.common))
    all_probes = probes.wanted(observed)
    early = {host: probes.before_any_change(host, wanted, observed) for host, wanted in all_probes.items()}
    early |= probes.of_moves(observed)
    leader = next(iter(observed.joined_masters), observed.first_master)
    ca_holder = observed.ca_holder
    is_named = all(node.ips and node.name for host, node in observed.everyone.nodes.items() if host in inputs.states)
    if not (artifacts and given and leader and ca_holder and is_named):
        return Draft(plan.Plan(findings, early))
    cluster = Cluster(
        plan.with_kubeadm_images(artifacts, states),
        observed.backends(),
        leader,
        ca_holder,
        observed.first_master is not None,
        registry_password=plan.registry_password(states, observed.joined_masters) or inputs.new_password,
        scope=scope,
        is_partial=inputs.upgrade.takes_workers_back or _is_partial(observed, artifacts, scope),
        upgrade=inputs.upgrade,
        completed=completed,
        etcd_hosts=etcd_hosts.addresses(observed),
        present_masters=() if observed.is_stacked else observed.present_masters(),
        former_endpoint=adopted_endpoint.kept_endpoint(observed, scope),
        has_own_network=observed.has_ready_node,
        masters=observed.master_addresses(),
        keeps_kube_vip=api_address_plan.keeps_kube_vip(observed, scope),
        moves=new_addresses.of_control_plane(observed.everyone.states.values()),
        moves_together=any(state.moves_together for state in observed.everyone.states.values()),
    )
    cluster = plan.with_keys_of_holder(cluster, observed)
    cluster = firewall_plan.with_peers(cluster, observed)
    # A cluster that is down changes its endpoint in one go.
    has_transitions = Scope.TRANSITIONS in scope and not cluster.moves_together
    if has_transitions:
        masters = (
            NodeContext(spec.settings[host], nodes[host], states[host], cluster) for host in observed.joined_masters
        )
        cluster = replace(cluster, left_endpoints=transitions.left_endpoints(masters))
    others = {
        str(version): own_versions.cluster_at(version, cluster, given, observed) for version in set(kept.values())
    }
    kept_versions = {host: str(version) for host, version in kept.items()}
    contexts = {
        host: NodeContext(
            spec.settings[host], nodes[host], states[host], others.get(kept_versions.get(host, ""), cluster)
        )
        for host in states
    }
    findings += [*plan.check_nodes(observed, contexts), *adopted_endpoint.check(observed, contexts)]
    findings += addon_plan.check(observed, artifacts, scope)
    members = etcd_hosts.contexts(observed, cluster)
    for context in members.values():
        findings += etcd_checks.check_member(context)
    if Scope.SETTINGS in scope:
        findings += firewall_plan.check(observed, contexts | members)
        findings += api_address_plan.check(observed, contexts)
    if Scope.TRANSITIONS in scope:
        findings += move_checks.check(observed, cluster, contexts)
    if any(finding.fatal for finding in findings) or not observed.everyone.in_play:
        return Draft(plan.Plan(findings, early))
    draft = Draft(plan.Plan(findings, early, cluster, other_clusters=others, kept_versions=kept_versions), contexts)
    # --limit may leave only hosts of etcd.
    if observed.in_play:
        draft = _with_nodes(draft, observed, all_probes, now)
        draft = replace(draft, plan=_with_cluster_changes(draft.plan, observed, contexts))
    if observed.in_play and has_transitions:
        draft = transitions.with_transitions(draft, inputs, observed)
    draft = etcd_hosts.with_members(draft, observed, now)
    return move_shares.with_moves(draft, contexts | members, now) if Scope.TRANSITIONS in scope else draft


def _is_partial(observed: Observed, artifacts: Artifacts, scope: Scope) -> bool:
    """With a bundle and no registry, a node has only the images that a run has brought it."""
    inside = {observed.nodes[host].name for host in observed.in_play}
    nodes = observed.live.nodes if observed.live else {}
    outside = [node for name, node in nodes.items() if name not in inside and node.ready]
    lagging = [node for node in outside if node.version and not node.version.startswith(f"v{artifacts.version}")]
    is_left_behind = bool(outside if Scope.OTHER_VERSIONS in scope else lagging)
    return is_left_behind and artifacts.offline and not observed.spec.common.embedded_registry


def _with_nodes(draft: Draft, observed: Observed, all_probes: Mapping[str, list[calls.Probe]], now: datetime) -> Draft:
    live = observed.live
    scope = draft.contexts[observed.in_play[0]].cluster.scope
    hosts = {}
    taking_over: dict[str, host_plan.HostPlan] = {}
    opening = {}
    expired = {}
    for host in observed.in_play:
        context = draft.contexts[host]
        # A restart of the kubelet brings a deleted Node object back.
        restart = ["kubelet"] if live and context.node.name not in live.nodes else []
        own = host_plan.make(context, now, restart=restart, api_is_down=live is None)
        takeover, own = api_address_plan.taken_over_first(own, context)
        taking_over |= {host: takeover} if takeover else {}
        if context.leaves_adopted_endpoint and Scope.SETTINGS in scope:
            opening[host], own = host_plan.balancer_first(own, context)
        # An upgrade begins only on a healthy cluster, whose masters take their turns.
        is_renewed_first = Scope.KUBERNETES_VERSION not in scope and not context.cluster.moves_together
        if context.state.joined and node_config.has_expired(context, now) and is_renewed_first:
            expired[host], own = host_plan.certificates_first(own, context)
        hosts[host] = own
    findings: list[Finding] = []
    if Scope.ETCD_MEMBERS in scope and observed.is_stacked:
        hosts, findings = etcd_hosts.with_replacements(observed, hosts)
    joining = [host for host in observed.new_nodes if hosts[host].joins_as == "master"]
    for index, host in enumerate(joining):
        blank = tuple(hosts[later].node.ip for later in joining[index + 1 :] if not hosts[later].state.record)
        hosts[host] = replace(hosts[host], blank_masters=blank)
    for host in observed.new_nodes:
        hosts[host] = replace(hosts[host], probes=probes.before_joining(all_probes.get(host, [])))
    nodes = {host: observed.nodes[host] for host in observed.states}
    made = replace(draft.plan.with_findings(findings), nodes=nodes, hosts=hosts)
    return replace(draft, plan=made, taking_over=taking_over, opening=opening, expired=expired)


def _with_cluster_changes(made: plan.Plan, observed: Observed, contexts: Mapping[str, NodeContext]) -> plan.Plan:
    spec = observed.spec
    live = observed.live
    cluster = present(made.cluster)
    leader = contexts[cluster.leader]
    storing, findings = ([], []) if cluster.upgrade.takes_workers_back else _to_store(leader, live)
    adding = [change for change in storing if addons.is_addon(change.subject)]
    of_addons, notes = addon_plan.differences(leader, live, adding)
    if Scope.SETTINGS in cluster.scope:
        findings += notes
    if cluster.upgrade.takes_workers_back:
        of_addons = []
    elif of_addons and cluster.artifacts.is_of_hosts:
        # Add-ons may be chosen by the version.
        of_addons = []
        findings.append(warning(None, "The add-ons wait for a run whose settings give the version of the masters."))
    stale = not cluster.is_new_cluster and any(change.subject.startswith("kube") for change in storing)
    # The stored configuration is what later nodes start from, so it follows the masters and never leads them.
    held_back = stale and bool(live and live.stored) and not set(spec.roster.masters) <= spec.in_play
    if held_back:
        text = "The cluster's stored configuration is behind the settings. Run again with every master in --limit."
        findings.append(warning(None, text))
    stored = [] if held_back else [change for change in storing if change not in adding]

    in_play = [contexts[host] for host in observed.in_play]
    marks = {context.node.name: cluster_wide.marks(context.node, context.settings) for context in in_play}
    new = [observed.nodes[host].name for host in observed.new_nodes]
    new += [name for name in marks if live and name not in live.nodes]
    final_changes = cluster_wide.final_differences(marks, new, leader, live)
    final_changes += kubelet_requests.differences(in_play, live)
    joining = (own for own in made.hosts.values() if own.joins_as == "node")
    blank_workers = [own.node.name for own in joining if "kubelet.conf" not in own.state.credentials]
    made = replace(
        made.with_findings(findings),
        cluster=replace(cluster, stale_for_masters=stale, stale_for_workers=held_back),
        cluster_changes={"stored": stored, "ready": final_changes, "addons": of_addons},
        marks=marks,
        notes=cluster_wide.data_plane_notes(leader, live) if stored else (),
        replaced=tuple(name for name in blank_workers if live and name in live.nodes),
    )
    return plan.with_late_nodes(made, in_play)


def _to_store(leader: NodeContext, live: LiveCluster | None) -> tuple[list[Change], list[Finding]]:
    """The parts that differ from what the cluster stores, but for those that this run must leave."""
    cluster = leader.cluster
    findings = []
    storing = cluster_wide.stored_differences(leader, live)
    everywhere = [change for change in storing if change.subject in ("kube-proxy", layout.NETWORK_RECORD)]
    if cluster.is_partial and everywhere:
        storing = [change for change in storing if change not in everywhere]
        text = "kube-proxy, the network and CoreDNS wait for a run with every node, which brings all their images."
        findings.append(warning(None, text))
    running = cluster_wide.other_network_version(leader, live)
    if running and Scope.OTHER_VERSIONS not in cluster.scope:
        storing = [change for change in storing if change.subject != layout.NETWORK_RECORD]
        text = (
            f"The cluster runs {cluster.artifacts.cni} {running}, and these settings give"
            f" {cluster.artifacts.network_version}. The network is left as it is until you run upgrade.yml."
        )
        findings.append(warning(None, text))
    return storing, findings
