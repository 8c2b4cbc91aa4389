"""What a planner is given and what it gives back, with the steps that all planners share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from ...module_utils.shared import calls, etcd_members
from ...module_utils.shared.operations.adoption import Survey
from ...module_utils.shared.state import HostState
from ...module_utils.shared.version import Version
from ..artifacts import host_tools
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.invariants import present
from ..base.problems import Finding, Refusal
from ..model import cidrs, etcd_group, inventory
from ..model.identity import Node
from ..model.observed import Observed
from ..model.scope import Scope
from ..model.upgrade_aim import UpgradeAim
from ..node.balancers import load_balancers
from ..node.context import Cluster, NodeContext
from ..pki import authorities
from . import addon_plan, fixed_settings
from .checks import host_checks
from .host_plan import HostPlan
from .turn import Step, Turn

# The plan may settle these where the inventory does not, so the steps take them from the plan.
_COMPLETED = (
    *("api_endpoint", "cni_encapsulation", "cni_mtu", "etcd_group", "etcd_version"),
    *("profile", "kubelet_serving_certs", "graceful_shutdown", "encrypt_secrets"),
)
_SHARED_CIDRS = {"pod_cidr", "service_cidr", "node_prefix", "node_prefix_ipv6"}


@dataclass(frozen=True)
class Inputs:
    """A plan is a pure function of these."""

    spec: inventory.Spec
    states: Mapping[str, HostState]
    # Why each host that was asked gave no answer.
    unreachable: Mapping[str, str]
    artifacts: Artifacts | None
    now: datetime
    # For an embedded registry that has none yet.
    new_password: str = field(default="", repr=False)
    backup: Backup | None = None
    scope: Scope = Scope.NOTHING
    surveys: Mapping[str, Survey] = field(default_factory=dict)
    # The masters whose encryption keys differ, as they were observed.
    split_key: Mapping[str, HostState] = field(default_factory=dict)
    upgrade: UpgradeAim = field(default_factory=UpgradeAim)
    # Whatever else an operation has read for its own planner.
    gathered: Any = None

    @property
    def records(self) -> list[Mapping[str, str]]:
        """The settings that the cluster was made with."""
        return [self.backup.facts["settings"]] if self.backup else fixed_settings.recorded(self.states)

    @property
    def foreign_masters(self) -> list[str]:
        states = {host: self.states[host] for host in self.spec.roster.masters if host in self.states}
        return [host for host, state in states.items() if state.foreign_traces and not state.has_lost_ledger]

    def with_recorded_artifacts(self) -> Inputs:
        master = next(state for state in self.states.values() if state.record and state.record.master)
        return replace(self, artifacts=fixed_settings.recorded_artifacts(master))

    def with_etcd_settled(self) -> Inputs:
        """Of a cluster that is not yet adopted, nothing is known."""
        if self.foreign_masters and not self.records:
            return self
        spec = etcd_group.settled(self.spec, self.records)
        hosts = set(spec.roster.all_hosts)
        states = {host: state for host, state in self.states.items() if host in hosts}
        unreachable = {host: why for host, why in self.unreachable.items() if host in hosts}
        return replace(self, spec=spec, states=states, unreachable=unreachable)

    def with_defaults_settled(self) -> Inputs:
        spec = fixed_settings.with_defaults_settled(self.spec, self.records, is_foreign=bool(self.foreign_masters))
        spec, artifacts = addon_plan.with_defaults_settled(spec, self.artifacts, self.states)
        return replace(self, spec=spec, artifacts=artifacts)

    @cached_property
    def observed(self) -> Observed:
        return Observed.of(self.spec, self.states, self.unreachable)


@dataclass(frozen=True)
class Plan:
    findings: list[Finding]
    # What each host tries to reach before anything changes.
    probes: Mapping[str, list[calls.Probe]] = field(default_factory=dict)
    # The rest is there only if no finding is fatal.
    cluster: Cluster | None = None
    nodes: Mapping[str, Node] = field(default_factory=dict)
    # Each host's verb, with the changes that its ordinary turns make.
    hosts: Mapping[str, HostPlan] = field(default_factory=dict)
    turns: Sequence[Turn] = ()
    # The changes of the steps `stored`, `ready` and `addons`.
    cluster_changes: Mapping[str, list[Change]] = field(default_factory=dict)
    marks: Mapping[str, calls.Marks] = field(default_factory=dict)
    # Nodes whose host came back blank. Their Node objects go before they join again.
    replaced: tuple[str, ...] = ()
    balancers: Mapping[str, load_balancers.LoadBalancer] = field(default_factory=dict)
    # What changes on each of those.
    balancer_changes: Mapping[str, list[Change]] = field(default_factory=dict)
    # By host: a new floating address that it asks its segment for, and the places where this cluster must not answer.
    unclaimed: Mapping[str, str] = field(default_factory=dict)
    vacated: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # It only takes away nodes that have failed.
    is_repair: bool = False
    # By version, the cluster as it is in the turns of an earlier leg, or for the workers that keep that version.
    other_clusters: Mapping[str, Cluster] = field(default_factory=dict)
    kept_versions: Mapping[str, str] = field(default_factory=dict)

    # Steps that report, and that even a plan which is refused takes.
    preface: Sequence[Step] = ()
    # What the screen says in place of each host's changes.
    summary: Sequence[str] = ()
    # What is worth saying at every run, and is nothing that this one could mend.
    notes: Sequence[str] = ()
    # It takes a `Task` once the cluster is unlocked, and returns the run's last lines.
    conclusion: Callable[[Any], Sequence[str]] | None = None

    @property
    def is_refused(self) -> bool:
        return any(finding.fatal for finding in self.findings)

    @property
    def leader(self) -> str:
        # Only a plan that is not refused gets turns.
        return present(self.cluster).leader

    def with_findings(self, findings: Iterable[Finding]) -> Plan:
        return replace(self, findings=[*self.findings, *findings])

    @cached_property
    def host_changes(self) -> dict[str, list[Change]]:
        """All that the turns change on each host, in their order."""
        changes: dict[str, list[Change]] = {host: [] for host in self.hosts}
        for turn in self.turns:
            for host, own in turn.plans.items():
                changes.setdefault(host, []).extend(own.all_changes)
        return changes

    @property
    def changing_hosts(self) -> list[str]:
        return [host for host, own in self.hosts.items() if own.verb != "keep" or self.host_changes[host]]


def with_load_balancers(plan: Plan, inputs: Inputs, backends: tuple[str, ...], *, is_new_cluster: bool) -> Plan:
    balancers, findings = load_balancers.plan(
        inputs.spec, inputs.states, inputs.unreachable, backends, is_new_cluster=is_new_cluster
    )
    changes = {
        host: [change for step in balancer.differences(inputs.states[host]).values() for change in step]
        for host, balancer in balancers.items()
    }
    # With no master in sight there is no list to give them.
    changing = {host: due for host, due in changes.items() if due and backends}
    return replace(plan.with_findings(findings), balancers=balancers, balancer_changes=changing)


def cluster_as_it_is(observed: Observed) -> Cluster:
    """The cluster for an operation that installs nothing, and that only hosts which have joined take part in."""
    observed = replace(observed, spec=replace(observed.spec, in_play=frozenset()))
    leader = next(iter(observed.joined_masters or observed.member_hosts))
    members = etcd_members.EtcdTopology.of(observed.members).addresses
    state = observed.states[leader]
    return Cluster(
        fixed_settings.recorded_artifacts(state) if state.record else Artifacts(Version(0, 0), "none", (), ()),
        observed.backends(),
        leader,
        leader,
        is_new_cluster=False,
        completed=completed_settings(observed.spec),
        etcd_hosts=None if observed.is_stacked else tuple(sorted(members)),
        present_masters=() if observed.is_stacked else observed.present_masters(),
        has_own_network=observed.has_ready_node,
    )


def completed_settings(spec: inventory.Spec) -> dict[str, Any]:
    return {name: getattr(spec.common, name) for name in (*_COMPLETED, *fixed_settings.OF_NETWORKING)}


def with_keys_of_holder(cluster: Cluster, observed: Observed) -> Cluster:
    holder = observed.states[cluster.ca_holder]
    if not holder.joined:
        return cluster
    issuers = {name: holder.credentials.get(name, {}).get("certificate", "") for name in authorities.COMMON_NAMES}
    return replace(
        cluster, shared=holder.authorities, issuers=issuers, known_cas=tuple(sorted(observed.lineage(holder.cas())))
    )


def with_late_nodes(plan: Plan, contexts: Iterable[NodeContext]) -> Plan:
    late = tuple(context.node.name for context in contexts if context.has_former_ca and context.state.joined)
    if not (late and plan.cluster):
        return plan
    ready = [*plan.cluster_changes["ready"], Change("restart", "the system's pods")]
    changes = {**plan.cluster_changes, "ready": ready}
    return replace(plan, cluster=replace(plan.cluster, late_nodes=late), cluster_changes=changes)


def with_kubeadm_images(artifacts: Artifacts, states: Mapping[str, HostState]) -> Artifacts:
    """A bundle lists them. Online, any host with this version's kubeadm does."""
    listed = (state.images_of_kubeadm(str(artifacts.version)) for state in states.values())
    return replace(artifacts, kubeadm_images=artifacts.kubeadm_images or tuple(next(filter(None, listed), ())))


def registry_password(states: Mapping[str, HostState], masters: Iterable[str]) -> str | None:
    return next(filter(None, (states[host].registry_password for host in masters)), None)


def check_nodes(observed: Observed, contexts: Mapping[str, NodeContext]) -> Iterable[Finding]:
    for host, context in contexts.items():
        yield from host_checks.check_documents(context, observed.spec.safeguards.get(host, {}))
        if host in observed.spec.in_play and context.state.arch and Scope.SETTINGS in context.cluster.scope:
            yield from host_checks.check_node(context)


def check(
    observed: Observed,
    artifacts: Artifacts | None,
    now: datetime,
    scope: Scope,
    *,
    takes_backups_keys: bool = False,
    keep_version: Collection[str] = (),
) -> Iterable[Finding]:
    """Only what the scope needs: a renewal may be an emergency, and must not wait for the rest."""
    spec = observed.spec
    states = observed.states
    yield from host_checks.check_clocks(states)
    yield from load_balancers.check_inventory(spec)
    unchecked = {*spec.invalid, *(("version", "etcd_version") if Scope.KUBERNETES_VERSION in scope else ())}
    unchecked |= set() if Scope.SETTINGS in scope else fixed_settings.NOT_IN_CERTIFICATES
    unchecked |= {*fixed_settings.CHANGEABLE, *(["encrypt_secrets"] if takes_backups_keys else ())}
    of_masters = {fixed_settings.held_by(states[host]).get("version", "") for host in observed.joined_masters}
    for host, state in states.items():
        fixed = fixed_settings.of(spec.settings[host], artifacts) if artifacts else {}
        # A join that was interrupted ends with the settings that it began with.
        free = {*unchecked, *(fixed_settings.IN_TRANSITION if Scope.TRANSITIONS in scope and state.joined else ())}
        free |= {"version", "etcd_version"} if host in keep_version else set()
        yield from fixed_settings.check(
            host, state, {name: fixed[name] for name in fixed if name not in free}, of_masters
        )
    for host in observed.in_play:
        yield from host_checks.check_manifests(host, states[host])
        yield from host_checks.check_disks(host, states[host])
    if Scope.SETTINGS in scope:
        yield from _check_settings(observed, artifacts)
    try:
        held = states[observed.ca_holder].ca if observed.ca_holder and not takes_backups_keys else ""
        authorities.user_ca(spec.common, held, now)
    except Refusal as refusal:
        yield Finding(None, str(refusal))


def _check_settings(observed: Observed, artifacts: Artifacts | None) -> Iterable[Finding]:
    spec = observed.spec
    states = observed.states
    live = observed.live
    # What a new cluster gets, it keeps.
    yield from (Finding(None, text, fatal=lasts and not observed.joined_masters) for text, lasts in spec.ignored)
    for host in observed.in_play:
        settings = replace(spec.settings[host], cni=artifacts.cni) if artifacts else spec.settings[host]
        yield from host_checks.check_machine(
            host, observed.nodes[host].master, settings, states[host], artifacts.version.minor if artifacts else None
        )
        yield from host_tools.check(host, settings, states[host], artifacts) if artifacts else ()
    if not _SHARED_CIDRS & spec.invalid:
        names = {node.name or node.host for node in observed.nodes.values() if node.name or not live}
        count = len(names.union(live.nodes if live else ()))
        yield from (Finding(None, text) for text in cidrs.complaints(spec.common, count))
        for host, state in states.items():
            yield from cidrs.check_node(spec.common, observed.nodes[host], state)
    if spec.common.embedded_registry and not (spec.common.bundle or "bundle" in spec.invalid):
        yield Finding(
            None,
            "slipway_embedded_registry is filled from a bundle, and slipway_bundle is not set. Set it, or turn the"
            " registry off.",
        )
    if artifacts and artifacts.cni == "routed":
        others = [ip for node in live.nodes.values() for ip in node.ips] if live else []
        yield from cidrs.check_one_segment([observed.nodes[host] for host in states], states, others)


# More than any etcd writes.
_REVISIONS_A_SECOND = 10_000


@dataclass(frozen=True)
class Backup:
    """All but its keys and its snapshot."""

    facts: Mapping[str, Any]
    ca: str
    # When this restore began, which all masters must agree on.
    began: datetime
    # Each CA's certificates.
    issuers: Mapping[str, str] = field(default_factory=dict)

    @property
    def bump(self) -> int:
        """To a revision that follows the clock, and so is above any that watchers saw, even after a restore."""
        return max(10**9, int(self.began.timestamp()) * _REVISIONS_A_SECOND - int(self.facts["etcd"]["revision"]))
