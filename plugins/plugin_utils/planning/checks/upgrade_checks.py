"""All that speaks against an upgrade, found before any change."""

from collections.abc import Iterable, Sequence

from ....module_utils.shared.state import Record
from ....module_utils.shared.version import Version
from ...artifacts import etcd_releases
from ...base.problems import Finding, some, warning
from ...kubeadm import trial
from ...model.observed import Observed
from .. import own_versions, upgrade_route
from ..upgrade_route import KUBELET_SKEW
from . import membership


def check_versions(observed: Observed, target: Version) -> Iterable[Finding]:
    """The nodes of this run are upgraded as often as the skew policy demands. The others must stay within it."""
    inside = {observed.nodes[host].name for host in observed.in_play}
    nodes = observed.live.nodes if observed.live else {}
    kubelets = {name: Version.find(node.version) for name, node in nodes.items() if name not in inside}
    if behind := [f"{name} ({v})" for name, v in kubelets.items() if v and v.minor < target.minor - KUBELET_SKEW]:
        yield Finding(
            None,
            f"The kubelets of {some(behind)} would be more than {KUBELET_SKEW} minor versions behind {target}."
            " Include them in this run, or remove them.",
        )
    masters = {host: observed.states[host] for host in observed.joined_masters if host not in observed.spec.in_play}
    outside = [
        host
        for host, state in masters.items()
        if {own_versions.recorded(state), upgrade_route.control_plane(state)} != {target} or trial.held_by(state)
    ]
    if outside:
        text = f"--limit leaves out {some(outside)}, but all masters must reach {target} first. Include them."
        yield Finding(None, text)


def check_earlier_patch(observed: Observed, target: Version) -> Iterable[Finding]:
    """It is a way back that loses nothing, but may also be an old inventory."""
    newest = upgrade_route.newest(observed)
    if target < newest:
        yield warning(None, f"slipway_version {target} is older than the cluster's {newest}. The cluster goes back.")


def check_way(said: Sequence[Finding], target: Version) -> Iterable[Finding]:
    """No plan is made with a release missing, whatever the reason."""
    if not any(finding.fatal for finding in said):
        yield Finding(None, f"The releases on the way to {target} are not known. Run upgrade.yml again.")


def check_trial(observed: Observed, target: Version) -> Iterable[Finding]:
    present = own_versions.of_masters(observed)
    about = "slipway_upgrade_until is trial"
    is_under_way = any(state.upgrading for state in observed.states.values())
    if present is None or is_under_way or upgrade_route.newest(observed) != present:
        yield Finding(None, f"{about}, and an upgrade has gone beyond that. Finish it with a later stage.")
    elif target.minor == present.minor:
        yield Finding(None, f"{about}, and a patch release can go back without one. Choose a later stage.")
    elif target.minor != present.minor + 1:
        text = f"{about}, which is for the next minor version, and the cluster runs {present}."
        yield Finding(None, f"{text} Upgrade to 1.{target.minor - 1} first, or choose a later stage.")
    elif outside := [host for host in observed.joined_masters if host not in observed.spec.in_play]:
        yield Finding(None, f"--limit leaves out {some(outside)}, and a trial is for all masters. Include them.")


def check_way_back(observed: Observed, target: Version) -> Iterable[Finding]:
    """Without --limit, the earlier version may just be an old inventory. So workers then go back only in a pause."""
    newest = upgrade_route.newest(observed)
    about = f"slipway_version {target} is older than the cluster's {newest}"
    has_masters = any(observed.nodes[host].master for host in observed.in_play)
    is_under_way = any(observed.states[host].upgrading for host in observed.joined_masters)
    if is_under_way or (has_masters and target not in own_versions.behind(observed).values()):
        workers = "" if is_under_way else " Workers alone can go back, with --limit."
        yield Finding(None, f"{about}, and Kubernetes cannot be downgraded.{workers} {_restoring(observed)}")
    elif target.minor < newest.minor - KUBELET_SKEW:
        text = f"{about}, and a kubelet may be only {KUBELET_SKEW} minor versions behind. {_restoring(observed)}"
        yield Finding(None, text)
    elif has_masters:
        yield warning(None, f"{about}. Only the workers go back, for the control plane cannot. {_restoring(observed)}")


def _restoring(observed: Observed) -> str:
    backups = [(file["time"], host, file["path"]) for host, state in observed.states.items() for file in state.backups]
    taken = [backup for backup in backups if "-upgrade." in backup[2]]
    if not taken:
        return "To take all back, restore the backup from before the upgrade, which loses every later write."
    _, host, path = max(taken)
    return (
        f"To take all back, and lose every later write, run restore.yml with the backup from before the upgrade. The"
        f" last upgrade took {host}:{path}."
    )


def has_network(observed: Observed, record: Record) -> bool:
    return record.fixed["cni"] != "none" or observed.has_ready_node


def check_health(observed: Observed) -> Iterable[Finding]:
    """What an interrupted upgrade left down is for this run to finish."""
    if unlisted := membership.unlisted_members(observed):
        yield Finding(
            None,
            f"The inventory lacks the masters {some(unlisted)}, and no kubelet may be newer than their API servers."
            " List them, or remove them.",
        )
    for host in (host for host in observed.unreachable if host in observed.spec.in_play or observed.nodes[host].master):
        advice = "remove it" if observed.nodes[host].master else "leave it out with --limit"
        yield Finding(host, f"it is unreachable, so it cannot be upgraded. Bring it back, or {advice}.")
    for host in (host for host in observed.in_play if not observed.states[host].upgrading):
        state = observed.states[host]
        node = observed.live and observed.live.nodes.get(observed.nodes[host].name)
        if observed.nodes[host].master and not state.cluster:
            yield Finding(host, f"its API server is not ready ({state.api_error}). Repair it with site.yml first.")
        elif node and not node.ready and not node.drained and state.record and has_network(observed, state.record):
            yield Finding(host, "it is not Ready. Repair it first, or leave it out with --limit.")


def etcd_of_members(observed: Observed) -> dict[str, Version]:
    states = observed.everyone.states
    reported = {host: Version.find(states[host].etcd.get("version", "")) for host in observed.member_hosts}
    return {host: version for host, version in reported.items() if version}


def check_etcd(observed: Observed, steps: Sequence[Version]) -> Iterable[Finding]:
    """`steps` are the releases of etcd that the run installs, in order."""
    states = observed.everyone.states
    if observed.spec.in_play & set(observed.joined_masters):
        for host in (
            host for host in observed.spec.roster.etcd if host not in observed.spec.in_play or host not in states
        ):
            yield Finding(
                host,
                "this dedicated etcd host is unreachable or outside --limit, and goes with the masters. Include it, or"
                " remove it.",
            )
    running = min(upgrade_route.control_plane(states[host]) for host in observed.joined_masters)
    members = etcd_of_members(observed)
    for wanted in steps:
        yield from etcd_releases.check_step(members, wanted, running)
        members = dict.fromkeys(members, wanted)


def check_apis(observed: Observed, target: Version) -> Iterable[Finding]:
    views = filter(None, (observed.states[host].cluster for host in observed.joined_masters))
    removed = {api: release for view in views for api, release in view.removed_apis.items()}
    if gone := sorted(api for api, release in removed.items() if (Version.find(release) or target) <= target):
        yield Finding(
            None,
            f"Clients have used {some(gone, 10)}, which {target} no longer serves. The audit log marks them with"
            " k8s.io/removed-release. An API server remembers such a call until it restarts, so once they have moved"
            " on, set slipway_upgrade_despite_removed_apis.",
            fatal=not observed.spec.common.upgrade_despite_removed_apis,
        )
