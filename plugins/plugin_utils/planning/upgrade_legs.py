"""An upgrade as a list of legs, one for each release that the control plane runs.

Every leg is planned from the hosts as they were observed. That errs only towards work which a host then finds done,
and after an interruption the next run starts from the release that the masters have reached.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ...module_utils.shared import convergence, layout
from ...module_utils.shared.state import FileState
from ...module_utils.shared.version import Version
from ..artifacts import etcd_releases
from ..artifacts.catalog import Artifacts
from ..base.invariants import present
from ..base.problems import Finding
from ..kubeadm import trial
from ..model.observed import Observed
from . import kubelet_requests, node_plans, plan, upgrade_route, upgrade_shares
from .checks import upgrade_checks
from .draft import Draft
from .upgrade_shares import Shares


@dataclass(frozen=True)
class Leg:
    # Its plan has the kubelets' shares as the hosts' plans.
    draft: Draft
    shares: Mapping[str, Shares]
    # The nodes whose kubelets move in this leg.
    moving: Sequence[str]
    is_last: bool = False
    # For a leg before the last: the etcd that it brings, if any.
    etcd: Version | None = None

    @property
    def version(self) -> Version:
        return present(self.draft.plan.cluster).artifacts.version


def make(inputs: plan.Inputs, ways: Sequence[Artifacts]) -> tuple[list[Leg], list[Finding]]:
    """`ways` has the artifacts of each release before the target. With a fatal finding, some legs may be missing."""
    observed = inputs.observed
    target = plan.with_kubeadm_images(present(inputs.artifacts), inputs.states)
    held = upgrade_route.kubelets(observed)
    stops = upgrade_route.kubelet_stops(held, [way.version.minor for way in ways])
    final_etcd = etcd_releases.version_of(inputs.spec.common.etcd_version or _stock_etcd(target))
    etcd_stops = _etcd_stops(observed, ways, final_etcd)
    steps = [*etcd_stops.values(), *filter(None, [final_etcd])]
    findings = list(upgrade_checks.check_etcd(observed, steps))

    legs = []
    for way in ways:
        moving = stops[way.version.minor]
        leg = _on_the_way(inputs, way, moving, etcd_stops.get(way.version.minor), held)
        findings += (finding for finding in leg.draft.plan.findings if finding.fatal)
        legs.append(leg)
        held |= dict.fromkeys(moving, way.version.minor)
        inputs = _with_files_written(inputs, leg)
    last = to_target(inputs, held, _moving_at_last(observed))
    return [*legs, last], [*findings, *last.draft.plan.findings]


def _moving_at_last(observed: Observed) -> list[str]:
    """What an interrupted run left half done is finished, wherever this run is to pause."""
    masters = [host for host in observed.in_play if observed.nodes[host].master]
    canaries, others = upgrade_route.moving_workers(
        observed, [host for host in observed.in_play if host not in masters]
    )
    chosen = {*masters, *canaries, *others}
    return [host for host in observed.in_play if host in chosen or upgrade_shares.is_half_done(observed, host)]


def to_target(inputs: plan.Inputs, held: Mapping[str, int], moving: Sequence[str]) -> Leg:
    leg = _leg(node_plans.make(inputs), inputs.observed, held, moving)
    made = leg.draft.plan
    # A kubelet that is not restarted asks for no certificate.
    idle = [kubelet_requests.change(own.node.name) for host, own in made.hosts.items() if host not in moving]
    changes = {name: [change for change in due if change not in idle] for name, due in made.cluster_changes.items()}
    return replace(leg, draft=replace(leg.draft, plan=replace(made, cluster_changes=changes)), is_last=True)


def _leg(draft: Draft, observed: Observed, held: Mapping[str, int], moving: Collection[str]) -> Leg:
    shares = {}
    for host in (host for host in observed.in_play if host in draft.plan.hosts):
        own = upgrade_shares.split(draft.plan.hosts[host], draft.contexts[host], observed, held[host])
        stays = replace(own.kubelet.only(()), verb="keep")
        shares[host] = own if host in moving else own._replace(kubelet=stays)
    kubelets = {host: own.kubelet for host, own in shares.items()}
    return Leg(draft.with_hosts(kubelets), shares, [host for host in kubelets if kubelets[host].verb != "keep"])


def _on_the_way(
    inputs: plan.Inputs, way: Artifacts, moving: Sequence[str], etcd: Version | None, held: Mapping[str, int]
) -> Leg:
    """With no kubelet to move, only the masters take part. etcd stays as it is unless `etcd` says otherwise."""
    offered = _etcd_tag(way)
    tag = offered if etcd in (None, etcd_releases.version_of(offered)) else f"{etcd}-0"
    is_kubeadms = _stock_etcd(way).endswith(f":{tag}")
    spec = inputs.spec.with_settings(etcd_version=None if is_kubeadms else tag or None)
    passing = () if moving else (*trial.PODS, *(["etcd"] if etcd else []))
    if passing:
        spec = replace(spec, in_play=spec.in_play & set(spec.roster.control_plane))
    target = present(inputs.artifacts)
    way = replace(way, network=target.network, addons=target.addons)
    inputs = replace(inputs, spec=spec, artifacts=way, upgrade=replace(inputs.upgrade, passing=passing))
    draft = node_plans.make(inputs)
    hosts = {}
    for host in (host for host in inputs.observed.in_play if host in draft.plan.hosts):
        context = draft.contexts[host]
        own = upgrade_shares.leaving_alone(() if etcd else ("etcd",), draft.plan.hosts[host], context)
        hosts[host] = own if host in moving else upgrade_shares.in_passing(own, context)
    draft = replace(draft.with_hosts(hosts), members=draft.members if etcd else {})
    return replace(_leg(draft, inputs.observed, held, moving), etcd=etcd)


def _stock_etcd(artifacts: Artifacts) -> str:
    return next((image for image in artifacts.kubeadm_images if "/etcd:" in image), "")


def _etcd_tag(way: Artifacts) -> str:
    """That of the image which a bundle holds, or else kubeadm's."""
    return next(iter(way.references("etcd")), _stock_etcd(way)).rpartition(":")[2]


def _etcd_stops(observed: Observed, ways: Sequence[Artifacts], final: Version | None) -> dict[int, Version]:
    running = upgrade_checks.etcd_of_members(observed).values()
    if not (running and final):
        return {}
    tags = {way.version.minor: _etcd_tag(way) for way in ways}
    offered = {minor: etcd for minor, tag in tags.items() if (etcd := etcd_releases.version_of(tag))}
    return upgrade_route.etcd_stops(min(running), offered, final, can_pull=not any(way.offline for way in ways))


def _with_files_written(inputs: plan.Inputs, leg: Leg) -> plan.Inputs:
    """So that --diff shows each leg against the one before it."""
    states = dict(inputs.states)
    for host, shares in leg.shares.items():
        written = {
            file.path: FileState(sha256=convergence.digest(file.content), mode=file.mode, content=file.content)
            for share in shares
            for file in (share.work.files if share.changes.get("node") else ())
            if file.path in (layout.KUBEADM_CONFIG, layout.SHARED_KUBEADM_CONFIG)
        }
        states[host] = replace(states[host], files={**states[host].files, **written})
    return replace(inputs, states=states)
