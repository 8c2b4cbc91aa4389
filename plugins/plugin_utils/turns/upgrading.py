"""The turns of an upgrade, in an order that keeps the skew policy.

Images come first. Then each master's control plane, and only then the kubelets, since a kubelet reaches all API servers
and may be newer than none.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils.shared import layout
from ..base.invariants import present
from ..model.observed import Observed
from ..node.context import Cluster
from ..planning import draining, grounds, upgrade_route
from ..planning.host_plan import HostPlan
from ..planning.turn import Turn
from ..planning.upgrade_legs import Leg
from . import draining as out_of_service
from . import preparing, proving, rollout, storing, transitions


def turns(legs: Sequence[Leg], observed: Observed) -> list[Turn]:
    """A leg that moves kubelets frees the images that it does not use, so those of later legs come after it."""
    made: list[Turn] = []
    waiting: list[Leg] = []
    for leg in legs:
        waiting.append(leg)
        if not (leg.moving or leg.is_last):
            continue
        cluster = present(leg.draft.plan.cluster)
        opening = transitions.opening("Run the balancers that an adopted cluster moves to", cluster, leg.draft.opening)
        made.append(_within(leg, opening))
        made += [_within(each, _images(each)) for each in waiting]
        made += [_within(each, turn) for each in waiting for turn in _control_planes(each)]
        made += [_within(leg, turn) for turn in _nodes(leg, observed)]
        waiting = []
    return made


def _within(leg: Leg, turn: Turn) -> Turn:
    return turn if leg.is_last else replace(turn, version=str(leg.version))


def _titled(title: str, leg: Leg) -> str:
    """The last leg's release is the one that the user has asked for."""
    action, comma, manner = title.partition(",")
    return title if leg.is_last else f"{action} to {leg.version}{comma}{manner}"


def _images(leg: Leg) -> Turn:
    images = {host: own.images for host, own in leg.shares.items() if own.images.all_changes}
    return Turn("Add the images, before anything is replaced", list(images), [preparing.IMAGES], images)


def _control_planes(leg: Leg) -> list[Turn]:
    cluster = present(leg.draft.plan.cluster)
    control = {host: own.control_plane for host, own in leg.shares.items() if own.control_plane.all_changes}
    # What an interrupted run left half done is finished before anything else is touched.
    order = rollout.most_urgent_first(sorted(control, key=lambda host: not control[host].state.upgrading), control)
    restarted = {host: own.work.inputs for host, own in control.items() if layout.API_SERVER in own.work.inputs}
    expected = {host: inputs[layout.API_SERVER] for host, inputs in restarted.items()}
    of_etcd = _titled("Upgrade etcd on its dedicated hosts, one at a time", leg)
    subject = f"the control planes, with etcd {leg.etcd}" if leg.etcd else "the control planes"
    return [
        *rollout.members_one_at_a_time(of_etcd, cluster, leg.draft.members),
        *rollout.one_at_a_time(_titled(f"Upgrade {subject}, one at a time", leg), cluster, order, control),
        proving.turn(grounds.Ground.API_IS_UPGRADED, expected, cluster.leader),
    ]


def _nodes(leg: Leg, observed: Observed) -> Iterator[Turn]:
    made = leg.draft.plan
    cluster = present(made.cluster)
    hosts = made.hosts
    yield Turn.once(_titled("Upgrade the stored configuration, kube-proxy and the network", leg), [storing.store(made)])

    def urgency(host: str) -> tuple[bool, bool]:
        return not draining.is_cordoned(observed, hosts[host].node.name), not hosts[host].state.upgrading

    order = sorted(leg.moving, key=urgency)
    alone, _ = out_of_service.groups(observed, order)
    for group in alone:
        yield from _node_turns(
            _titled("Upgrade the masters' kubelets, one at a time", leg), group, hosts, cluster, observed
        )

    workers = [host for host in order if [host] not in alone]
    interrupted = [host for host in workers if urgency(host) != (True, True)]
    canaries = [host for host in upgrade_route.moving_workers(observed, workers)[0] if not interrupted]
    others = [host for host in workers if host not in canaries]
    batches = [("Upgrade the canaries, in batches", batch) for batch in draining.batches(observed, canaries)]
    batches += [("Upgrade the workers, in batches", batch) for batch in draining.batches(observed, others)]
    for number, (title, batch) in enumerate(batches):
        waiting = [host for host in workers if host not in batch] if number == 0 else []
        later = [hosts[host].node.name for host in waiting if hosts[host].changes["drain"]]
        yield from _node_turns(_titled(title, leg), batch, hosts, cluster, observed, later)


def _node_turns(
    title: str,
    group: Sequence[str],
    hosts: Mapping[str, HostPlan],
    cluster: Cluster,
    observed: Observed,
    drained_later: Sequence[str] = (),
) -> list[Turn]:
    """The user's own tasks may do anything to a node, such as reboot it."""
    settings = observed.spec.common
    before = out_of_service.users_tasks(
        "Run your tasks before the node", "upgrade_before_node", settings.upgrade_before_node
    )
    after = out_of_service.users_tasks(
        "Run your tasks after the node", "upgrade_after_node", settings.upgrade_after_node
    )
    return [
        Turn(title, group, before, hosts, may_stop_anything=True),
        Turn(title, group, [out_of_service.drain(cluster.leader, drained_later)], hosts),
        rollout.together(title, cluster, group, hosts),
        Turn(title, group, after, hosts, may_stop_anything=True),
        Turn(title, group, [out_of_service.uncordon(cluster.leader), out_of_service.RECORD_VERSION], hosts),
    ]
