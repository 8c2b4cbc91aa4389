"""The way of an upgrade: which minor versions it passes, and at which of them kubelets and etcd must move."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState
from ...module_utils.shared.version import Version
from ..artifacts import etcd_releases
from ..kubeadm import trial
from ..model.observed import Observed
from . import own_versions

# How many minor versions a kubelet may be behind the API server.
KUBELET_SKEW = 3


class Direction(Enum):
    # Also to an earlier patch release, and back from a trial.
    ONWARD = auto()
    ON_TRIAL = auto()
    # The control plane has a later minor version, and stays.
    WORKERS_BACK = auto()


def control_plane(state: HostState) -> Version:
    """The release as which a master's API server behaves. One that is down may come up as that of its upgrade."""
    recorded = own_versions.recorded(state) or Version(0, 0)
    if state.cluster is None:
        return Version.find(state.upgrading) or recorded
    if trial.held_by(state) or state.cluster.is_emulating:
        return recorded
    return Version.find(state.cluster.version) or recorded


def newest(observed: Observed) -> Version:
    return max(control_plane(observed.states[host]) for host in observed.joined_masters)


def reached_minor(observed: Observed) -> int:
    """The minor version that every master is known to have in all its pods."""

    def of_master(state: HostState) -> int:
        minor = control_plane(state).minor
        is_half_way = state.upgrading and layout.API_SERVER not in state.components
        begun = Version.of(state.upgrading).minor if is_half_way else minor + 1
        return max(min(minor, begun - 1), (own_versions.recorded(state) or Version(0, 0)).minor)

    return min(of_master(observed.states[host]) for host in observed.joined_masters)


def direction(observed: Observed, target: Version) -> Direction:
    if target.minor < newest(observed).minor:
        return Direction.WORKERS_BACK
    wants_trial = observed.spec.common.upgrade_until == "trial" and target != own_versions.of_masters(observed)
    return Direction.ON_TRIAL if wants_trial else Direction.ONWARD


def kubelets(observed: Observed) -> dict[str, int]:
    """The minor version of each node of this run."""
    versions = {host: own_versions.recorded(observed.states[host]) for host in observed.in_play}
    return {host: version.minor for host, version in versions.items() if version}


def minors(observed: Observed, target: Version) -> list[int]:
    """Those before the target's. The present one is among them if kubelets must catch up with it first."""
    if direction(observed, target) is not Direction.ONWARD:
        return []
    reached = reached_minor(observed)
    must_catch_up = any(minor < reached + 1 - KUBELET_SKEW for minor in kubelets(observed).values())
    return list(range(reached if must_catch_up else reached + 1, target.minor))


def kubelet_stops(present: Mapping[str, int], on_the_way: Sequence[int]) -> dict[int, list[str]]:
    """By minor version on the way, the nodes that must have it before the control plane goes on."""
    held = dict(present)
    stops = {}
    for minor in on_the_way:
        stops[minor] = [host for host in held if held[host] < minor + 1 - KUBELET_SKEW]
        held |= dict.fromkeys(stops[minor], minor)
    return stops


def etcd_stops(
    running: Version, offered: Mapping[int, Version], final: Version, *, can_pull: bool
) -> dict[int, Version]:
    """By minor version of Kubernetes, the etcd to take there. `offered` has the one that each release comes with."""
    stops: dict[int, Version] = {}
    for series in range(running.minor, final.minor):
        step = etcd_releases.STEPS.get(series + 1)
        candidates = {minor: etcd for minor, etcd in offered.items() if etcd.minor == series}
        is_fit = series == running.minor and (not step or running >= step.advises)
        if is_fit or not candidates:
            continue
        minor = max(candidates, key=candidates.__getitem__)
        chosen = max(candidates[minor], step.requires) if step and can_pull else candidates[minor]
        if chosen > running:
            stops[minor] = chosen
    return stops


def moving_workers(observed: Observed, workers: Sequence[str]) -> tuple[list[str], list[str]]:
    """Of these, the canaries and the others that this run upgrades."""
    spec = observed.spec
    until = spec.common.upgrade_until
    everyone = [host for host in spec.roster.nodes if host not in spec.roster.masters]
    named = spec.canaries or (everyone[:1] if until == "canary" else ())
    canaries = [host for host in workers if host in named and until in ("canary", "finish")]
    others = [host for host in workers if host not in named and until == "finish"]
    return canaries, others
