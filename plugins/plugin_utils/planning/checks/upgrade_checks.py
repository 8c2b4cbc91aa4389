"""All that speaks against an upgrade, found before any change."""

from collections.abc import Iterable

from ....module_utils.shared.state import Record
from ....module_utils.shared.version import Version
from ...artifacts import etcd_releases
from ...base.problems import Finding, some
from ...model.observed import Observed
from . import membership

# How many minor versions a kubelet may be behind the API server.
_KUBELET_SKEW = 3


def versions(observed: Observed, host: str) -> list[Version]:
    """The versions that a host may run. A master whose new control plane was rolled back still runs only the old."""
    state = observed.states[host]
    recorded = state.record.fixed["version"] if state.record else ""
    running = state.cluster.version if state.cluster else state.upgrading
    return list(filter(None, map(Version.find, (recorded, running))))


def is_one_step(current: Version, target: Version) -> bool:
    """Kubernetes and etcd both go to the same minor version or the next, and no further."""
    return 0 <= target.minor - current.minor <= 1


def check_versions(observed: Observed, target: Version) -> Iterable[Finding]:
    masters = {host: versions(observed, host) for host in observed.joined_masters}
    kubelets = {name: Version.find(node.version) for name, node in observed.live.nodes.items()} if observed.live else {}
    # A worker that is ahead of the masters, as after a restore that missed it, is brought back to them.
    oldest = min(map(min, masters.values()))
    newest = max(map(max, masters.values()))
    if target < newest:
        yield Finding(
            None,
            f"slipway_version {target} is older than the cluster's {newest}, and Kubernetes cannot be downgraded. To go"
            " back, restore the backup from before the upgrade.",
        )
    elif not is_one_step(oldest, target):
        yield Finding(
            None,
            f"slipway_version {target} skips a minor version, for the cluster runs {oldest}. Upgrade to"
            f" 1.{oldest.minor + 1} first.",
        )
    elif behind := [f"{name} ({v})" for name, v in kubelets.items() if v and v.minor < target.minor - _KUBELET_SKEW]:
        yield Finding(
            None,
            f"The kubelets of {some(behind)} would be more than {_KUBELET_SKEW} minor versions behind {target}."
            f" Upgrade them to {oldest} first, or remove them.",
        )
    outside = [host for host in masters if host not in observed.spec.in_play and set(masters[host]) != {target}]
    if outside and target >= newest:
        text = f"--limit leaves out {some(outside)}, but all masters must reach {target} first. Include them."
        yield Finding(None, text)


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


def check_etcd(observed: Observed, kubeadm_images: Iterable[str]) -> Iterable[Finding]:
    stock = next((image for image in kubeadm_images if "/etcd:" in image), "")
    wanted = etcd_releases.version_of(observed.spec.common.etcd_version or stock)
    states = observed.everyone.states
    reported = {host: Version.find(states[host].etcd.get("version", "")) for host in observed.member_hosts}
    if observed.spec.in_play & set(observed.joined_masters):
        for host in (
            host for host in observed.spec.roster.etcd if host not in observed.spec.in_play or host not in states
        ):
            yield Finding(
                host,
                "this dedicated etcd host is unreachable or outside --limit, and goes with the masters. Include it, or"
                " remove it.",
            )
    if wanted:
        running = min(min(versions(observed, host)) for host in observed.joined_masters)
        yield from etcd_releases.check_step({host: etcd for host, etcd in reported.items() if etcd}, wanted, running)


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
