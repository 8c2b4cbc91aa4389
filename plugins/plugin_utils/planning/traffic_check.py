"""Which nodes try which at the end of a run, and what their answers show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...module_utils.shared.calls import TrafficTargets, TrafficTried, TryTraffic
from ..base.problems import some
from ..cni import upstream_cni
from ..node.context import NodeContext

# So that the work on a host does not grow with the cluster.
PEERS = 24
_NAMED_PAIRS = 10


@dataclass(frozen=True)
class Trial:
    """What one node tried, and what did not answer."""

    node: str
    # By peer: its unreachable addresses, each with the reason.
    unreachable: Mapping[str, Mapping[str, str]]
    dns_error: str


@dataclass(frozen=True)
class Outcome:
    dns_answers: bool
    # What else was verified, and what was not checked.
    lines: tuple[str, ...]


NOT_CHECKED = Outcome(False, ("Pod traffic and DNS were not checked.",))


def peers(node: str, addresses: Mapping[str, Sequence[str]]) -> list[str]:
    """Those that follow it in a ring, so that in a large cluster too every node is tried."""
    names = sorted(name for name, ips in addresses.items() if ips and name != node)
    return sorted(names, key=lambda name: name < node)[:PEERS]


def request(context: NodeContext, targets: TrafficTargets) -> TryTraffic:
    settings = context.settings
    addresses = targets["addresses"]
    patience = settings.timeout / 4
    own_servers = () if settings.coredns else context.documents.kubelet.get("clusterDNS", ())
    server = next(iter(own_servers), str(settings.service_cidr[0][10]))
    return {
        "addresses": [ip for name in peers(context.node.name, addresses) for ip in addresses[name]],
        "dns": (server, f"kubernetes.default.svc.{settings.dns_domain}"),
        "patience": patience,
        # A policy may shut hosts out, and waiting would not change that.
        "dns_patience": 0 if targets["has_policies"] else patience,
    }


def trial(node: str, targets: TrafficTargets, reply: TrafficTried) -> Trial:
    addresses = targets["addresses"]
    unreachable = {
        name: {ip: reply["unreachable"][ip] for ip in addresses[name] if ip in reply["unreachable"]}
        for name in peers(node, addresses)
    }
    return Trial(node, unreachable, reply["dns"])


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


def _likely_cause(leader: NodeContext) -> str:
    cni = leader.cluster.artifacts.cni
    needed = [port if "/" in port else f"IP protocol {port}" for port in upstream_cni.openings(cni, leader.settings)]
    causes = [f"{cni} needs {' and '.join(needed)} open between them, both ways"] if needed else []
    if upstream_cni.encapsulation(cni, leader.settings) == "none":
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
        return ["Pod traffic does not pass between:", *lines, *more, _likely_cause(leader)]
    no_dns = [trial for trial in trials if trial.dns_error]
    if no_dns and not targets["has_policies"]:
        return [
            f"DNS does not answer on {some(named(trial.node) for trial in no_dns)}: {no_dns[0].dns_error}. Read the"
            " logs of kube-proxy there, and of CoreDNS."
        ]
    return []


def outcome(trials: Sequence[Trial], targets: TrafficTargets) -> Outcome:
    ready = targets["addresses"]
    tried = len(_pairs(trials))
    possible = len(ready) * (len(ready) - 1) // 2
    if not possible:
        traffic = "With one node there is no traffic between nodes to check."
    elif tried == possible:
        traffic = "Pod traffic passes between every pair of nodes."
    else:
        causes = {
            f"each node tries {PEERS} others": len(ready) > PEERS + 1,
            "nodes outside this run try none": bool(set(ready) - {trial.node for trial in trials}),
            "a node with no tunnel address answers only through a pod of kube-system that no policy guards": not all(
                ready.values()
            ),
        }
        why = "; ".join(cause for cause, holds in causes.items() if holds) or "their pods changed meanwhile"
        traffic = (
            f"Pod traffic passes between {tried} of {possible} pairs of nodes. The others were not checked - {why}."
        )
    if no_dns := [trial.node for trial in trials if trial.dns_error]:
        dns = f"DNS was not checked on {some(no_dns)}, where a network policy may keep it away."
        return Outcome(False, (traffic, dns))
    return Outcome(bool(trials), (traffic,))
