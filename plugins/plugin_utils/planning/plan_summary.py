"""The plan, and the end of a run, as a person reads them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from ...module_utils.shared.calls import Readiness
from ...module_utils.shared.version import Version
from ..base.changes import Change
from ..base.invariants import present
from ..base.problems import some
from ..node.context import NodeContext
from ..settings import endpoint
from . import kubelet_requests, own_versions, traffic_check
from .plan import Plan
from .turn import Turn

# These changes are only counted.
_NOUNS = {"install": ("binary", "binaries"), "add image": ("image", "images"), "write": ("file", "files")}
CHECK_MODE = ["This was a check. Nothing was changed."]
_DNS = {"answers": ", and DNS answers", "ready": ", and so is CoreDNS", "waits": ""}


def changes(plan: Plan) -> list[str]:
    """A line for each host that changes, and one for the cluster."""
    changing = plan.changing_hosts
    width = max(map(len, changing), default=0)
    lines = [f"{host:<{width}}  {_of_host(plan, host)}" for host in changing]
    lines += [f"{host}  load balancer - {', '.join(_in_words(due))}" for host, due in plan.balancer_changes.items()]
    if shared := cluster_changes(plan):
        lines.append(f"In the cluster - {some(_in_words(shared), 12)}")
    closing = list(plan.notes)
    if kept := len(plan.hosts) - len(changing):
        closing.insert(0, f"{kept} of {len(plan.hosts)} hosts need no change.")
    return [*lines, " ".join(closing)] if closing else lines


def _in_words(changes: Sequence[Change]) -> list[str]:
    """A new cluster would otherwise name each of its Nodes by itself."""
    nodes = [change.subject for change in changes if change.verb == "mark"]
    merged = (Change("mark", some(nodes)) if change.verb == "mark" else change for change in changes)
    return list(dict.fromkeys(change.words for change in merged))


def cluster_changes(plan: Plan) -> list[Change]:
    steps = (step for turn in plan.turns for step in turn.steps if step.is_once or step.tasks)
    return list(dict.fromkeys(change for step in steps for change in step.changes or ()))


def _of_host(plan: Plan, host: str) -> str:
    own = plan.hosts[host]
    verb = "update" if own.verb == "keep" else own.verb
    planned = list(dict.fromkeys(Change(change.verb, change.subject) for change in plan.host_changes[host]))
    counts = Counter(change.verb for change in planned)
    parts = []
    for counted, (singular, plural) in _NOUNS.items():
        if count := counts[counted]:
            parts.append(f"{count} {singular if count == 1 else plural}")
    if verb in ("update", "upgrade", "maintain"):
        parts += [change.words for change in planned if change.verb not in _NOUNS]
    role = "master" if own.node.master else "worker" if own.node.is_node else "etcd"
    return f"{verb:<6} {role} {own.node.name} at {own.node.ip} - {', '.join(parts)}"


def by_title(turns: Sequence[Turn]) -> Iterable[tuple[str, list[int]]]:
    """Each run of turns that have the same title, with their numbers."""
    for title, numbers in groupby(range(len(turns)), key=lambda number: turns[number].title):
        yield title, list(numbers)


def order(turns: Sequence[Turn]) -> list[str]:
    """A line for each title. A run with only one has no order to tell."""
    lines = []
    for place, (title, numbers) in enumerate(by_title(turns), 1):
        hosts = dict.fromkeys(host for number in numbers for host in turns[number].takers)
        lines.append(f"{place}. {title} - {some(hosts)}" if hosts else f"{place}. {title}")
    return lines if len(lines) > 1 else []


def of_conditions(reply: Readiness) -> list[str]:
    ailing = [f"{name} has {' and '.join(conditions)}" for name, conditions in reply["conditions"].items()]
    return [f"Not all nodes take pods: {some(ailing, 10)}. doctor.yml names the cause."] if ailing else []


def of_kubelets_behind(versions: Mapping[str, str]) -> str:
    named = " and ".join(sorted({version.removeprefix("v") for version in versions.values()}))
    return f"The kubelet of {some(versions, 10)} still runs Kubernetes {named}. upgrade.yml upgrades it."


def of_way(versions: Sequence[Version]) -> list[str]:
    *passed, target = map(str, versions)
    return [f"The way to {target} leads through {' and '.join(passed)}."] if passed else []


def of_trial(version: Version, emulated: Version) -> str:
    return (
        f"The control plane has {version} on trial, and behaves as 1.{emulated.minor}. upgrade.yml finishes the"
        f" upgrade, or with {emulated} goes back."
    )


def version_of_masters(leader: NodeContext) -> Version:
    """As it is once the run has ended."""
    if leader.cluster.upgrade.takes_workers_back:
        return present(own_versions.recorded(leader.state))
    return leader.cluster.artifacts.version


def outcome(leader: NodeContext, reply: Readiness, proof: traffic_check.Outcome | None = None) -> list[str]:
    settings = leader.settings
    artifacts = leader.cluster.artifacts
    dns = "answers" if proof and proof.dns_answers else reply["dns"]
    up = reply["nodes"] - len(reply["not_ready"]) - len(reply["silent"])
    ready = f"{up} of {reply['nodes']} nodes are Ready"
    running = version_of_masters(leader)
    behind = {name: version for name, version in reply["versions"].items() if Version.find(version) != running}
    subject = f"The control plane of cluster {settings.cluster_name}" if behind else f"Cluster {settings.cluster_name}"
    lines = [f"{subject} runs Kubernetes {running}. {ready}{_DNS[dns]}."]
    if leader.release_on_trial:
        lines.append(of_trial(leader.release_on_trial, running))
    if behind:
        lines.append(of_kubelets_behind(behind))
    lines += of_conditions(reply)
    if reply["silent"]:
        lines.append(f"Down or cut off, although the API may still list them as Ready - {some(reply['silent'], 10)}")
    lines += proof.lines if proof else []
    lines += [kubelet_requests.of_unreached(reply["unreached"])] if reply["unreached"] else []
    if reply["not_ready"]:
        cause = "until you install a pod network" if artifacts.cni == "none" else "and not part of this run"
        lines.append(f"Not Ready, {cause} - {some(reply['not_ready'], 10)}")
    if reply["uninitialised"]:
        lines.append(
            f"Closed to pods until a cloud controller initialises them - {some(reply['uninitialised'], 10)}."
            + (" Read its log." if settings.cloud_manifest else " Install one, or name it in slipway_cloud_manifest.")
        )
    if not (leader.cluster.is_new_cluster or reply["actions"]):
        return lines
    on_masters = f"kubectl works as root on every master, such as {leader.node.host}."
    if settings.kubeconfig_file:
        lines.append(f"{on_masters} From here, use kubectl --kubeconfig {settings.kubeconfig_file}")
    else:
        option = f"-e slipway_kubeconfig_file=~/.kube/{settings.cluster_name}.conf"
        lines.append(f"{on_masters} For a kubeconfig on this machine, run again with {option}")
    if endpoint.of_each_master(settings, leader.cluster.masters):
        lines.append(
            "A kubeconfig names one master, and has a context for each. slipway_floating_address gives clients one"
            " address that outlives any master."
        )
    return lines
