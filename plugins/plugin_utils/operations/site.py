"""The plan of `site`, which gives each host a verb, or refuses. Other operations start from it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.calls import Probe
from ...module_utils.shared.state import LiveCluster
from ..artifacts.catalog import Artifacts
from ..base.problems import Finding, warning
from ..formats import addons
from ..model.observed import Observed
from ..model.scope import Scope
from ..model.stages import Stage, Stages
from ..node import node_config, timers
from ..node.context import Cluster, NodeContext
from ..planning import (
    cluster_wide,
    damaged_members,
    etcd_hosts,
    firewall_plan,
    former_endpoint,
    host_plan,
    plan,
    probes,
    transitions,
)
from ..planning.checks import etcd_checks, membership
from ..planning.finishing import addon_plan, kubelet_requests
from ..planning.host_plan import HostPlan
from ..planning.plan import Inputs, Plan

# Few, for a node keeps its connections to the API server that it found first.
_EARLY_WORKERS = 10


def make(inputs: Inputs) -> Plan:
    """With no artifacts, the reason is among the spec's findings, and only the checks that do without them run."""
    inputs = transitions.promoted(inputs) if Scope.TRANSITIONS in inputs.scope else inputs
    observed = inputs.observed
    backends = observed.backends() if all(observed.nodes[host].ips for host in observed.states) else ()
    made = firewall_plan.with_admission(plan_nodes(inputs), observed)
    return plan.with_load_balancers(made, inputs, backends, is_new_cluster=not observed.joined_masters)


def plan_nodes(inputs: Inputs) -> Plan:
    observed, artifacts, now, scope = inputs.observed, inputs.artifacts, inputs.now, inputs.scope
    if inputs.foreign_masters and not inputs.records:
        # All else that is wrong follows from that.
        foreign = [membership.foreign_node(host, inputs.states[host]) for host in inputs.foreign_masters]
        return Plan([*observed.spec.findings, *foreign])
    completed = plan.completed_settings(observed.spec)
    if observed.spec.common.encrypt_secrets is None and not observed.encrypted:
        completed["encrypt_secrets"] = False
        observed = replace(observed, spec=observed.spec.with_settings(**completed))
    spec, nodes, states = observed.spec, observed.nodes, observed.states
    findings = [
        *spec.findings,
        *observed.naming,
        *membership.check(observed),
        *etcd_checks.check(observed, scope),
        *plan.check(observed, artifacts, now, scope),
    ]
    # Of the playbooks that plan the settings, `karmada` alone writes none.
    if scope & (Scope.ETCD_MEMBERS | Scope.KUBERNETES_VERSION) and "backup_recipients" not in spec.invalid:
        findings += (Finding(None, text) for text in timers.complaints(spec.common))
    all_probes = probes.wanted(observed)
    early = {host: probes.before_any_change(host, wanted, observed) for host, wanted in all_probes.items()}
    leader, ca_holder = next(iter(observed.joined_masters), observed.first_master), observed.ca_holder
    is_named = all(node.ips and node.name for host, node in observed.everyone.nodes.items() if host in inputs.states)
    if not (artifacts and leader and ca_holder and is_named):
        return Plan(findings, early)
    cluster = Cluster(
        plan.with_kubeadm_images(artifacts, states),
        observed.backends(),
        leader,
        ca_holder,
        observed.first_master is not None,
        registry_password=plan.registry_password(states, observed.joined_masters) or inputs.new_password,
        scope=scope,
        is_partial=_is_partial(observed, artifacts, scope),
        completed=completed,
        etcd_hosts=etcd_hosts.addresses(observed),
        present_masters=() if observed.is_stacked else observed.present_masters(),
        former_endpoint=former_endpoint.kept(observed, scope),
        has_own_network=observed.has_ready_node,
    )
    cluster = plan.with_keys_of_holder(cluster, observed)
    cluster = firewall_plan.with_peers(cluster, observed)
    if Scope.TRANSITIONS in scope:
        masters = (
            NodeContext(spec.settings[host], nodes[host], states[host], cluster) for host in observed.joined_masters
        )
        cluster = replace(cluster, left_endpoints=transitions.left_endpoints(masters))
    contexts = {host: NodeContext(spec.settings[host], nodes[host], states[host], cluster) for host in states}
    findings += [*plan.check_nodes(observed, contexts), *former_endpoint.check(observed, contexts)]
    findings += addon_plan.check(observed, artifacts)
    members = etcd_hosts.contexts(observed, cluster)
    for context in members.values():
        findings += etcd_checks.check_member(context)
    if Scope.SETTINGS in scope:
        findings += firewall_plan.check(observed, contexts | members)
    if any(finding.fatal for finding in findings) or not observed.everyone.in_play:
        return Plan(findings, early)
    base = Plan(findings, early, cluster)
    if observed.in_play:
        made = _schedule(observed, contexts, base, all_probes, now)
        made = plan.with_late_nodes(made, (contexts[host] for host in observed.in_play))
        if Scope.TRANSITIONS in scope:
            made = transitions.with_transitions(made, inputs, observed, contexts)
        return etcd_hosts.with_members(made, observed, now)
    # --limit leaves only hosts of etcd.
    stages = {Stage.LEADER: [leader], Stage.CA_HOLDER: [ca_holder]}
    return etcd_hosts.with_members(replace(base, stages=stages), observed, now)


def _is_partial(observed: Observed, artifacts: Artifacts, scope: Scope) -> bool:
    """With a bundle and no registry, a node has only the images that a run has brought it."""
    inside = {observed.nodes[host].name for host in observed.in_play}
    nodes = observed.live.nodes if observed.live else {}
    outside = [node for name, node in nodes.items() if name not in inside and node.ready]
    lagging = [
        node
        for node in outside
        if Scope.OTHER_VERSIONS in scope or (node.version and not node.version.startswith(f"v{artifacts.version}"))
    ]
    return bool(lagging) and artifacts.offline and not observed.spec.common.embedded_registry


def _of_host(context: NodeContext, live: LiveCluster | None, now: datetime) -> HostPlan:
    # A restart of the kubelet brings a deleted Node object back.
    restart = ["kubelet"] if live and context.node.name not in live.nodes else []
    result = host_plan.make(context, now, restart=restart, api_is_down=live is None)
    if context.has_adopted_endpoint and context.changes_endpoint and Scope.SETTINGS in context.cluster.scope:
        result = host_plan.balancer_first(result, context)
    expired = context.state.joined and node_config.has_expired(context, now)
    return host_plan.certificates_first(result, context) if expired else result


def _schedule(
    observed: Observed,
    contexts: Mapping[str, NodeContext],
    base: Plan,
    all_probes: Mapping[str, list[Probe]],
    now: datetime,
) -> Plan:
    spec, live, in_play = observed.spec, observed.live, observed.in_play
    cluster = contexts[in_play[0]].cluster
    hosts = {host: _of_host(contexts[host], live, now) for host in in_play}
    findings = list(base.findings)
    if Scope.ETCD_MEMBERS in cluster.scope and observed.is_stacked:
        hosts, damage = damaged_members.with_replacements(observed, hosts)
        findings += damage
    stages = _stages(observed, hosts, cluster)
    is_leaving_adopted = any(context.has_adopted_endpoint and context.changes_endpoint for context in contexts.values())
    if is_leaving_adopted and Scope.ETCD_MEMBERS in cluster.scope:
        stages |= {Stage.EARLY_MASTERS: stages[Stage.CHANGING_MASTERS], Stage.CHANGING_MASTERS: []}
    joining = stages[Stage.JOINING_MASTERS]
    for index, host in enumerate(joining):
        blank = tuple(hosts[later].node.ip for later in joining[index + 1 :] if not hosts[later].state.record)
        hosts[host] = replace(hosts[host], blank_masters=blank)
    for host in observed.new_nodes:
        hosts[host] = replace(hosts[host], probes=probes.before_joining(all_probes.get(host, [])))

    findings += _check_masters(observed, hosts, stages)
    storing = cluster_wide.stored_differences(contexts[cluster.leader], live)
    everywhere = [change for change in storing if change.subject in ("kube-proxy", layout.NETWORK_RECORD)]
    if cluster.is_partial and everywhere:
        storing = [change for change in storing if change not in everywhere]
        text = "kube-proxy, the network and CoreDNS wait for a run with every node, which brings all their images."
        findings.append(warning(None, text))
    running = cluster_wide.other_network_version(contexts[cluster.leader], live)
    if running and Scope.OTHER_VERSIONS not in cluster.scope:
        storing = [change for change in storing if change.subject != layout.NETWORK_RECORD]
        text = (
            f"The cluster runs {cluster.artifacts.cni} {running}, and these settings give"
            f" {cluster.artifacts.network_version}. The network is left as it is until you run upgrade.yml."
        )
        findings.append(warning(None, text))
    adding = [change for change in storing if addons.is_addon(change.subject)]
    of_addons, notes = addon_plan.differences(contexts[cluster.leader], live, adding)
    findings += notes if Scope.SETTINGS in cluster.scope else ()
    stale = not cluster.is_new_cluster and any(change.subject.startswith("kube") for change in storing)
    # The stored configuration is what later nodes start from, so it follows the masters and never leads them.
    held_back = stale and bool(live and live.stored) and not set(spec.roster.masters) <= spec.in_play
    if held_back:
        text = "The cluster's stored configuration is behind the settings. Run again with every master in --limit."
        findings.append(warning(None, text))
    marks = {hosts[host].node.name: cluster_wide.marks(hosts[host].node, spec.settings[host]) for host in in_play}
    new = [hosts[host].node.name for host in observed.new_nodes]
    new += [name for name in marks if live and name not in live.nodes]
    final_changes = cluster_wide.final_differences(marks, new, contexts[cluster.leader], live)
    final_changes += kubelet_requests.differences((contexts[host] for host in in_play), live)
    blank_workers = [
        hosts[host] for host in stages[Stage.JOINING_WORKERS] if "kubelet.conf" not in hosts[host].state.credentials
    ]
    stored = [] if held_back else [change for change in storing if change not in adding]
    if not (stored or stages[Stage.BALANCERS_OUTSIDE_LIMIT]):
        stages[Stage.STORING] = []
    # kubeadm joins a master by the stored endpoint, paths and members of etcd.
    is_adopted = any(state.adopted for state in observed.states.values())
    if joining and stale and stored and (is_adopted or not observed.is_stacked):
        stages[Stage.EARLY_STORING] = stages[Stage.FINAL_HOST]
    return replace(
        base,
        findings=findings,
        cluster=replace(cluster, stale_for_masters=stale, stale_for_workers=held_back),
        nodes={host: observed.nodes[host] for host in observed.states},
        hosts=hosts,
        stages=stages,
        cluster_changes={
            "stored": stored,
            "ready": final_changes,
            "addons": of_addons,
        },
        marks=marks,
        replaced=tuple(worker.node.name for worker in blank_workers if live and worker.node.name in live.nodes),
    )


def _stages(observed: Observed, hosts: Mapping[str, HostPlan], cluster: Cluster) -> Stages:
    joining = [host for host in observed.new_nodes if hosts[host].verb == "join"]
    changing = [host for host, planned in hosts.items() if planned.verb == "update"]
    # The registry needs its certificate, so it comes after the node's own files.
    rolling = [
        host
        for host in changing
        if hosts[host].restarts or hosts[host].changes["node"] or hosts[host].changes.get("registry")
    ]
    masters = [host for host in rolling if hosts[host].node.master]
    # A corrupt member can keep every API server down.
    unhealthy = [host for host in masters if hosts[host].state.cluster is None]
    unhealthy.sort(key=lambda host: damaged_members.CONCERN not in hosts[host].changes)
    # A master that an interrupted run left half changed is finished before another is touched.
    masters.sort(key=lambda host: len(hosts[host].state.components))
    grows = any(hosts[host].node.master for host in joining)
    rolls = set(rolling)
    workers = [host for host in joining if not hosts[host].node.master]
    final_host = [cluster.leader if cluster.leader in hosts else next(iter(hosts))]
    # An API server that verifies kubelets reaches none that lacks its certificate.
    certified = [
        host
        for host in rolling
        if not hosts[host].node.master and Scope.TRANSITIONS in cluster.scope and masters
        if layout.KUBELET_SERVING not in hosts[host].state.credentials
        if any(leaf.name == layout.KUBELET_SERVING for leaf in hosts[host].work.leaves)
    ]
    # In a new cluster, the network and the first workers come up while the other masters join.
    early = _EARLY_WORKERS if cluster.is_new_cluster and grows else 0
    return {
        Stage.PREPARING: [host for host, planned in hosts.items() if planned.verb != "keep" and host not in rolls],
        Stage.BALANCING: [host for host, planned in hosts.items() if "balancer" in planned.parts],
        Stage.FIRST_MASTER: [host for host, planned in hosts.items() if planned.verb == "found"],
        Stage.EXPIRED_MASTERS: [host for host, planned in hosts.items() if "certificates" in planned.parts],
        Stage.UNHEALTHY_MASTERS: unhealthy,
        Stage.JOINING_MASTERS: [host for host in joining if hosts[host].node.master],
        Stage.CHANGING_MASTERS: [host for host in masters if host not in unhealthy],
        Stage.EARLY_WORKERS: workers[:early],
        Stage.STORING: [] if cluster.is_new_cluster else final_host,
        Stage.JOINING_WORKERS: workers[early:],
        Stage.CHANGING_WORKERS: [host for host in rolling if not hosts[host].node.master and host not in certified],
        Stage.EARLY_KUBELETS: certified,
        Stage.BALANCERS_OUTSIDE_LIMIT: [
            host
            for host in observed.spec.roster.all_hosts
            if grows and host not in observed.spec.in_play and host not in observed.unreachable
        ],
        Stage.FINAL_HOST: final_host,
        Stage.FINISHING: list(dict.fromkeys([*final_host, *hosts])),
        Stage.LEADER: [cluster.leader],
        Stage.CA_HOLDER: [cluster.ca_holder],
        Stage.BATCH: [observed.spec.common.batch],
    }


def _check_masters(observed: Observed, hosts: Mapping[str, HostPlan], stages: Stages) -> Iterable[Finding]:
    """A master that is down, and that this run will not repair, would stop it half way. Say so now."""
    live, early = observed.live, stages.get(Stage.EARLY_MASTERS, [])
    if live is None:
        return
    first = (*stages[Stage.UNHEALTHY_MASTERS], *([] if early else stages[Stage.JOINING_MASTERS]))
    repaired = {hosts[host].node.ip for host in first}
    members = [
        member for member in live.members if etcd_members.address(member) not in repaired and observed.is_stacked
    ]
    apis = dict.fromkeys(() if observed.is_stacked else observed.present_masters(), False)
    apis |= {observed.nodes[host].ip: bool(observed.states[host].cluster) for host in observed.joined_masters}
    apis = {ip: is_ready for ip, is_ready in apis.items() if ip not in repaired}
    restarting = [host for host in (*early, *stages[Stage.CHANGING_MASTERS]) if hosts[host].restarts]
    for host in (*stages[Stage.JOINING_MASTERS], *restarting):
        joins = hosts[host].verb == "join"
        if obstacles := etcd_members.obstacles(members, hosts[host].node.ip, apis, stops_etcd=True, joins=joins):
            yield Finding(
                host,
                f"it cannot {'join' if joins else 'be changed'} while {'; '.join(obstacles)}. Repair or remove that"
                " master first.",
            )
