"""Which nodes try which at the end of a run, and what their answers show."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils.shared.calls import OldMtu, Path, TrafficTargets, TrafficTried, TryTraffic
from ...module_utils.shared.state import HostState
from ..base.problems import some
from ..cni import upstream_cni
from ..model.identity import Node
from ..node.context import NodeContext
from ..settings.table import Settings

# So that the work on a host does not grow with the cluster.
PEERS = 24
_NAMED_PAIRS = 10
_LARGEST = 65535
_ROOM_FOR_TUNNEL = 100
MTU_ADVICE = (
    "Have the network between them pass packets of their links' MTU, or lower slipway_cni_mtu until a pod's packets"
    " fit with their tunnel's header."
)


@dataclass(frozen=True)
class Trial:
    """What one node tried, and what did not answer."""

    node: str
    # By peer: its unreachable addresses, each with the reason.
    unreachable: Mapping[str, Mapping[str, str]]
    dns_error: str
    # By peer: what is wrong with large packets.
    losses: Mapping[str, str] = field(default_factory=dict)
    has_tried_sizes: bool = True
    old_mtu: OldMtu | None = None


@dataclass(frozen=True)
class Outcome:
    dns_answers: bool
    # What else was verified, and what was not checked.
    lines: tuple[str, ...]


NOT_CHECKED = Outcome(False, ("Pod traffic and DNS were not checked.",))


class Ring:
    """Each node tries those that follow it, so that in a large cluster too every node is tried."""

    def __init__(self, addresses: Mapping[str, Sequence[str]]) -> None:
        self._addresses = addresses
        self._names = sorted(name for name, ips in addresses.items() if ips)

    def peers(self, node: str) -> list[str]:
        start = bisect_right(self._names, node)
        following = [*self._names[start : start + PEERS], *self._names[: min(start, PEERS + 1)]]
        return [name for name in following if name != node][:PEERS]

    def addresses_for(self, node: str) -> list[str]:
        return [ip for name in self.peers(node) for ip in self._addresses[name]]


def largest_packet(settings: Settings, nodes: Mapping[str, Node], states: Mapping[str, HostState]) -> int:
    """A node sends what its route allows, up to this. TCP copes with links of different MTUs, so they are no fault."""
    links = (state.address(ip) for host, state in states.items() for ip in nodes[host].ips)
    mtus = {link.mtu for link in links if link}
    of_links = min(mtus) - _ROOM_FOR_TUNNEL if len(mtus) > 1 else _LARGEST
    return min(of_links, settings.cni_mtu or _LARGEST)


def loss(path: Path) -> str:
    """Empty if a full-size packet passes."""
    is_whole = path["largest"] >= path["wanted"]
    return "" if is_whole else f"packets over {path['largest']} bytes are lost, and {path['wanted']} should pass"


def request(context: NodeContext, targets: TrafficTargets, largest: int) -> TryTraffic:
    settings = context.settings
    patience = settings.timeout / 4
    own_servers = () if settings.coredns else context.documents.kubelet.get("clusterDNS", ())
    server = next(iter(own_servers), str(settings.service_cidr[0][10]))
    return {
        "addresses": Ring(targets["addresses"]).addresses_for(context.node.name),
        "node_ips": Ring(targets["node_ips"]).addresses_for(context.node.name),
        "largest": largest,
        "cni": context.cluster.artifacts.cni,
        "dns": (server, f"kubernetes.default.svc.{settings.dns_domain}"),
        "patience": patience,
        # A policy may shut hosts out, and waiting would not change that.
        "dns_patience": 0 if targets["has_policies"] else patience,
    }


def trial(node: str, targets: TrafficTargets, reply: TrafficTried) -> Trial:
    addresses = targets["addresses"]
    unreachable = {
        name: {ip: reply["unreachable"][ip] for ip in addresses[name] if ip in reply["unreachable"]}
        for name in Ring(addresses).peers(node)
    }
    paths = reply["paths"]
    losses = {
        name: f"to {ip}, {loss(paths[ip])}"
        for by_node in (addresses, targets["node_ips"])
        for name in Ring(by_node).peers(node)
        for ip in by_node[name]
        if ip in paths and loss(paths[ip])
    }
    return Trial(node, unreachable, reply["dns"], losses, bool(paths), reply["old_mtu"])


def still_valid(trials: Sequence[Trial], tried: TrafficTargets, now: TrafficTargets) -> list[Trial]:
    """A node that has gone down meanwhile, or a pod that was replaced, is no fault of the network."""
    same = {name for name, ips in now["addresses"].items() if ips == tried["addresses"].get(name)}
    return [
        replace(trial, unreachable={peer: errors for peer, errors in trial.unreachable.items() if peer in same})
        for trial in trials
        if trial.node in now["addresses"]
    ]


def _pairs(trials: Sequence[Trial]) -> dict[tuple[str, ...], str]:
    """Each pair that was tried, with what went wrong between the two."""
    errors: dict[tuple[str, ...], str] = {}
    for trial in trials:
        for peer, unreachable in trial.unreachable.items():
            pair = tuple(sorted((trial.node, peer)))
            reasons = [f"from {trial.node}, {address} on {peer}: {reason}" for address, reason in unreachable.items()]
            errors[pair] = errors.get(pair) or next(iter(reasons), "")
    return errors


def likely_cause(cni: str, settings: Settings) -> str:
    needed = [port if "/" in port else f"IP protocol {port}" for port in upstream_cni.openings(cni, settings)]
    causes = [f"{cni} needs {' and '.join(needed)} open between them, both ways"] if needed else []
    if upstream_cni.encapsulation(cni, settings) == "none":
        causes.append(f"{cni} has no tunnel here, so the network between them must pass pods' own addresses")
    return f"{'; '.join(causes)}. Check the hosts' firewalls, and any security group."


def failures(
    leader: NodeContext, trials: Sequence[Trial], targets: TrafficTargets, hosts: Mapping[str, str]
) -> list[str]:
    """`hosts` has the inventory names of the nodes, as far as they are known."""

    def named(node: str) -> str:
        return node if hosts.get(node, node) == node else f"{hosts[node]} (node {node})"

    if broken := sorted((pair, error) for pair, error in _pairs(trials).items() if error):
        lines = [f"- {' and '.join(map(named, pair))} ({error})" for pair, error in broken[:_NAMED_PAIRS]]
        more = [f"- and {len(broken) - len(lines)} more pairs"] if len(broken) > len(lines) else []
        return [
            "Pod traffic does not pass between:",
            *lines,
            *more,
            likely_cause(leader.cluster.artifacts.cni, leader.settings),
        ]
    lossy = {
        tuple(sorted((trial.node, peer))): f"from {trial.node} {why}"
        for trial in trials
        for peer, why in trial.losses.items()
    }
    if lossy:
        lines = [f"- {' and '.join(map(named, pair))} ({why})" for pair, why in sorted(lossy.items())[:_NAMED_PAIRS]]
        return ["Large packets are lost between:", *lines, MTU_ADVICE]
    no_dns = [trial for trial in trials if trial.dns_error]
    if no_dns and not targets["has_policies"]:
        return [
            f"DNS does not answer on {some(named(trial.node) for trial in no_dns)}: {no_dns[0].dns_error}. Read the"
            " logs of kube-proxy there, and of CoreDNS."
        ]
    return []


def _traffic(trials: Sequence[Trial], ready: Mapping[str, Sequence[str]], nodes: int) -> str:
    tried = len(_pairs(trials))
    possible = len(ready) * (len(ready) - 1) // 2
    those = "nodes" if len(ready) >= nodes else f"the {len(ready)} nodes that are up"
    if not possible:
        return f"With one node{'' if len(ready) >= nodes else ' up'} there is no traffic between nodes to check."
    if tried == possible:
        return f"Pod traffic passes between every pair of {those}."
    causes = {
        f"each node tries {PEERS} others": len(ready) > PEERS + 1,
        "nodes outside this run try none": bool(set(ready) - {trial.node for trial in trials}),
        "a node with no tunnel address answers only through a pod of kube-system that no policy guards": not all(
            ready.values()
        ),
    }
    why = "; ".join(cause for cause, holds in causes.items() if holds) or "their pods changed meanwhile"
    return f"Pod traffic passes between {tried} of {possible} pairs of {those}. The others were not checked - {why}."


def _old_mtus(trials: Sequence[Trial]) -> list[str]:
    old = {trial.node: trial.old_mtu for trial in trials if trial.old_mtu}
    if not old:
        return []
    first = next(iter(old.values()))
    pods = sum(each["pods"] for each in old.values())
    return [
        f"Running pods keep the MTU {first['old']} until you restart them, and new ones get {first['new']}:"
        f" {pods} on {some(old)}."
    ]


def outcome(trials: Sequence[Trial], targets: TrafficTargets, nodes: int = 0) -> Outcome:
    """`nodes` counts those that are down too."""
    ready = targets["addresses"]
    lines = [_traffic(trials, ready, nodes)]
    if len(ready) > 1 and (unmeasured := [trial.node for trial in trials if not trial.has_tried_sizes]):
        lines.append(f"Full-size packets were not checked from {some(unmeasured)}, whose pings get no answer.")
    no_dns = [trial.node for trial in trials if trial.dns_error]
    if no_dns:
        lines.append(f"DNS was not checked on {some(no_dns)}, where a network policy may keep it away.")
    return Outcome(bool(trials) and not no_dns, (*lines, *_old_mtus(trials)))
