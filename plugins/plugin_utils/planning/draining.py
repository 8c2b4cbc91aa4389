"""What `upgrade` and `maintain` share: who is drained, and in which order."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from ..base.changes import Change
from ..model.observed import Observed
from ..model.stages import Stage, Stages
from .host_plan import HostPlan

_ZONE = "topology.kubernetes.io/zone"


def is_possible(observed: Observed) -> bool:
    """On a cluster of one node the pods have nowhere to go."""
    return len(observed.live.nodes if observed.live else observed.nodes) > 1


def is_cordoned(observed: Observed, name: str) -> bool:
    """By Slipway, in a run that was interrupted."""
    return bool(observed.live and name in observed.live.nodes and observed.live.nodes[name].drained)


def changes(observed: Observed, name: str, *, drains: bool) -> dict[str, list[Change]]:
    node, is_ours = observed.live.nodes.get(name) if observed.live else None, is_cordoned(observed, name)
    is_users_cordon = bool(node and node.marks["spec"].get("unschedulable")) and not is_ours
    return {
        "drain": [Change("drain", name)] * drains,
        "uncordon": [Change("uncordon", name)] * (is_ours or (drains and not is_users_cordon)),
    }


def turns(observed: Observed, hosts: Mapping[str, HostPlan], order: Sequence[str]) -> Stages:
    """A host may reboot, so one with a member of etcd goes alone too. No batch of workers spans two zones."""
    alone = [host for host in order if hosts[host].node.master or hosts[host].node.has_member]
    live = observed.live.nodes if observed.live else {}
    labels = {name: node.marks["metadata"].get("labels", {}) for name, node in live.items()}
    zones = {host: labels.get(hosts[host].node.name, {}).get(_ZONE, "") for host in order if host not in alone}
    first_seen = list(dict.fromkeys(zones.values()))
    workers = sorted(zones, key=lambda host: first_seen.index(zones[host]))
    batch = observed.spec.common.batch
    size = max(1, len(workers) * int(batch[:-1]) // 100) if batch.endswith("%") else int(batch)
    counts = [len(list(members)) for _, members in groupby(workers, zones.__getitem__)]
    sizes = [str(min(size, count - done)) for count in counts for done in range(0, count, size)]
    return {
        Stage.UPGRADING_MASTERS: alone,
        Stage.UPGRADING_WORKERS: workers,
        Stage.BATCH: sizes if len(counts) > 1 else [batch],
    }
