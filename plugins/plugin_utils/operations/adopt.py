"""The plan of `adopt`: the settings of a running cluster, what `site` would do with them, and each host's records."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils.shared.state import HostState
from ...module_utils.shared.version import Version
from ..adoption import cluster as whole_cluster
from ..adoption import control_plane, nodes, obstacles, settings_file, takeover
from ..adoption.cluster import FoundCluster
from ..adoption.derived import Derived
from ..adoption.found import Found
from ..adoption.takeover import Takeover
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.problems import Finding, Invalid, sentences, some, warning
from ..model import identity
from ..model.inventory import Spec
from ..model.stages import Stage
from ..node.context import Cluster, NodeContext
from ..planning import etcd_hosts, plan, plan_summary
from ..planning.checks import confirmation, membership
from ..planning.host_plan import NO_WORK, HostPlan
from ..planning.plan import Inputs, Plan
from ..settings import endpoint
from . import site


@dataclass(frozen=True)
class Adoption(Plan):
    # The text of slipway_adopt_file. Empty where the cluster's settings are in the inventory already.
    text: str = ""
    report: Sequence[str] = ()
    # What site.yml would do on each host afterwards.
    later: Mapping[str, list[str]] = field(default_factory=dict)
    takeovers: Mapping[str, Takeover] = field(default_factory=dict)
    key_sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    stored: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    """The cluster as it was found, and the spec that keeps it so."""

    cluster: FoundCluster
    spec: Spec
    text: str
    notes: list[Finding]
    adopting: list[str]


def read(inputs: Inputs) -> tuple[Reading | None, list[Finding]]:
    spec = inputs.spec
    surveyed = {host: Found(host, inputs.states[host], survey) for host, survey in inputs.surveys.items()}
    hosts = {host: found for host, found in surveyed.items() if found.state.traces}
    try:
        if findings := list(obstacles.of_inventory(spec, hosts, surveyed)):
            return None, findings
        cluster = FoundCluster(
            hosts,
            [hosts[host] for host in spec.roster.masters if host in hosts and hosts[host].is_master],
            spec.roster.etcd,
        )
        if findings := list(obstacles.of_cluster(cluster, spec)):
            return None, findings
        return _derive(cluster, spec), []
    except (Invalid, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        return None, [Finding(None, f"A manifest or a configuration is not laid out as kubeadm writes it ({cause}).")]


def _derive(cluster: FoundCluster, spec: Spec) -> Reading:
    settings, found_nodes = Derived(), [found for found in cluster.hosts.values() if found.name]
    adopting = [
        found.host for found in (*found_nodes, *cluster.members) if not (found.state.record or found.state.member)
    ]
    # Once a master has been restarted, the inventory tells the settings better than its manifests do.
    is_as_found = not any(
        "SLIPWAY_REVISION" in text for master in cluster.masters for text in master.survey["manifests"].values()
    )
    is_whole = is_as_found and (not adopting or any(master.host in adopting for master in cluster.masters))
    found_nodes = [found for found in found_nodes if is_whole or found.host in adopting]
    ips = {found.host: cluster.ips(found) for found in found_nodes}
    if is_whole:
        whole_cluster.derive(settings, cluster, spec.common)
        control_plane.derive(settings, cluster.masters, ips)
        control_plane.derive_service(settings, cluster.members)
    nodes.derive(settings, found_nodes, ips, str(cluster.service_cidrs[0][10]), None if is_whole else spec.common)
    listed = identity.identify(spec, {})[0]
    for found in found_nodes:
        automatic = cluster.first.answers["automatic_labels"][found.name]
        nodes.derive_marks(
            settings, listed[found.host], cluster.live.nodes[found.name], automatic, spec.settings[found.host]
        )
        if (version := Version.of(found.survey["programs"]["kubelet"]["version"])) != cluster.first.version:
            settings.note(found.host, f"its kubelet is {version}, and stays so until you run upgrade.yml.")
    for member in (member for member in cluster.members if is_whole and not member.name):
        settings.set(member.host, "node_ip", member.member_ip)
        settings.set(member.host, "runtime", next(iter(member.state.runtimes), None))
    common, own = settings_file.variables(settings, spec, list(settings.own))
    text, secrets = settings_file.text(common, own)
    if secrets:
        settings.note(
            None, f"Secrets are left out. Give {', '.join(secrets)} their values from the manifests, in a vault."
        )
    after = settings_file.in_force(spec, common, own)
    if differing := settings_file.contradicted(spec, after):
        settings.note(
            None,
            f"The inventory has other values for {', '.join(differing)}. Remove those, or they may win over the file.",
        )
    if own and not is_whole:
        settings.note(
            None,
            f"Add this to the inventory's slipway_host_settings: {json.dumps(own)}"
            if not secrets
            else f"Give {some(own)} their settings in slipway_host_settings.",
        )
    return Reading(cluster, after, text if is_whole else "", settings.notes, list(dict.fromkeys(adopting)))


def make(inputs: Inputs) -> Adoption:
    """With no artifacts, the reason is among the findings."""
    reading, findings = read(inputs)
    if reading is None:
        return Adoption([*inputs.spec.findings, *findings])
    spec, cluster, name = reading.spec, reading.cluster, reading.spec.common.cluster_name
    findings = [*spec.findings, *(confirmation.check(spec) if spec.common.confirm else ())]
    if inputs.artifacts is None or any(finding.fatal for finding in findings):
        return Adoption(findings, text=reading.text)
    if not reading.adopting:
        return Adoption(findings, text=reading.text, report=[f"Cluster {name} is Slipway's already."])
    with_records = {
        host: takeover.as_member(found, cluster, spec.settings[host], inputs.artifacts)
        for host, found in cluster.hosts.items()
    }
    recorded = replace(inputs, spec=spec, states={**inputs.states, **with_records}).with_etcd_settled()
    try:
        contexts = _contexts(reading, recorded, inputs.artifacts)
        takeovers = {host: takeover.of_host(cluster.hosts[host], contexts[host]) for host in reading.adopting}
    except Invalid as error:
        return Adoption([*findings, Finding(None, f"The cluster has what Slipway refuses: {error}")], text=reading.text)
    leader = cluster.first.host
    stored = takeover.stored_inputs(contexts[leader]) if reading.text else {}
    states = {
        host: takeover.afterwards(cluster.hosts[host], cluster, contexts[host], own) for host, own in takeovers.items()
    }
    later = site.make(replace(recorded, states=_with_stored({**recorded.states, **states}, stored)))
    if unlisted := membership.unlisted_members(recorded.observed):
        findings.append(Finding(None, f"The inventory lacks {some(unlisted)}, of the control plane. List them."))
    findings += [
        replace(finding, text=f"site.yml would refuse this: {finding.text}")
        for finding in later.findings
        if finding.fatal
    ]
    findings += [
        warning(host, "it is unreachable, and is not adopted. Run this again when it is back.")
        for host in recorded.unreachable
    ]
    result = Adoption(
        findings,
        text=reading.text,
        report=_report(reading, later),
        later={host: list(map(str, own.all_changes)) for host, own in later.hosts.items()},
    )
    return _confirmed(result, reading, contexts, takeovers, stored) if spec.common.confirm else result


def _contexts(reading: Reading, recorded: Inputs, artifacts: Artifacts) -> dict[str, NodeContext]:
    """Of the cluster as it is, without the blank hosts that would join it."""
    found, leader = reading.cluster, reading.cluster.first.host
    observed = replace(recorded, spec=replace(recorded.spec, in_play=frozenset(found.hosts))).observed
    former = (
        "" if found.has_own_balancer or found.endpoint == endpoint.of(observed.spec.common) else str(found.endpoint)
    )
    cluster = Cluster(
        artifacts,
        observed.backends(),
        leader,
        leader,
        is_new_cluster=False,
        scope=recorded.scope,
        completed=plan.completed_settings(observed.spec),
        etcd_hosts=etcd_hosts.addresses(observed),
        former_endpoint=former,
    )
    everyone = observed.everyone
    return {
        host: NodeContext(observed.spec.settings[host], everyone.nodes[host], everyone.states[host], cluster)
        for host in (leader, *reading.adopting)
    }


def _with_stored(states: Mapping[str, HostState], stored: Mapping[str, str]) -> dict[str, HostState]:
    return {
        host: replace(state, cluster=replace(state.cluster, stored={**state.cluster.stored, **stored}))
        if state.cluster
        else state
        for host, state in states.items()
    }


def _report(reading: Reading, later: Plan) -> list[str]:
    settings = reading.spec.common
    restarts = [
        Finding(host, str(change), fatal=False)
        for host, own in later.hosts.items()
        for change in own.all_changes
        if change.verb == "restart"
    ]
    restarts += [warning(None, "restart kube-proxy")] * (
        Change("store", "kube-proxy") in later.cluster_changes.get("stored", ())
    )
    return [
        f"Cluster {settings.cluster_name} runs Kubernetes {settings.version}. To adopt - {some(reading.adopting, 20)}.",
        "What the settings cannot say, and what stays yours:",
        "- The pod network, the add-ons and the container runtime stay yours until the settings name them.",
        *(f"- {line}" for line in sentences([*reading.notes, *later.findings], fatal=False)),
        *(["With these settings, site.yml would then change:"] if later.hosts else []),
        *(f"- {line}" for line in plan_summary.summary(later)),
        *([f"It would restart {'these:' if restarts else 'nothing.'}"] if later.hosts else []),
        *(f"- {line}" for line in sentences(restarts, fatal=False)),
    ]


def _confirmed(
    result: Adoption,
    reading: Reading,
    contexts: Mapping[str, NodeContext],
    takeovers: Mapping[str, Takeover],
    stored: Mapping[str, str],
) -> Adoption:
    leader, sources = reading.cluster.first.host, takeover.key_sources(reading.cluster)
    hosts = {}
    for host, own in takeovers.items():
        turn = "masters" if contexts[host].node.master else "others"
        changes = {"add": own.added, turn: [Change("adopt", "the host")]}
        hosts[host] = HostPlan(contexts[host].node, contexts[host].state, "update", changes, NO_WORK)
    stages = {
        Stage.ADOPTING: list(takeovers),
        Stage.KEY_HOLDERS: list(sources),
        Stage.LEADER: [leader],
        Stage.BACKUP_SOURCE: list(dict.fromkeys([leader, *(host for host in hosts if hosts[host].node.master)])),
    }
    cluster_changes = {
        "stored": [
            Change("store", name) for name, value in stored.items() if reading.cluster.live.stored.get(name) != value
        ]
    }
    return replace(
        result,
        hosts=hosts,
        stages=stages,
        cluster_changes=cluster_changes,
        takeovers=takeovers,
        key_sources=sources,
        stored=stored,
    )
