"""The turns around the moves of hosts, and those that bring back a control plane which has moved as a whole."""

from collections.abc import Mapping
from dataclasses import replace

from ...module_utils.shared import calls
from ...module_utils.steps import moving as on_host
from ..base.changes import Change
from ..base.invariants import present
from ..node.context import Cluster
from ..planning import move_shares
from ..planning.draft import Draft
from ..planning.host_plan import HostPlan, Waiver
from ..planning.turn import Step, Turn
from ..tasks.task import Task
from . import keys, moving, preparing, restarting, rollout

Plans = Mapping[str, HostPlan]


def peer_certificates(title: str, cluster: Cluster, plans: Plans) -> Turn:
    """etcd reads them at each connection."""
    steps = [*rollout.components_steps("Write the certificate", cluster, list(plans.values())), rollout.RUN_MEMBER]
    return Turn(title, list(plans), steps, plans)


def restarted_together(draft: Draft) -> list[str]:
    """A master that an interrupted run has brought back serves clients, so it passes the gate instead."""
    masters = {host: own.state for host, own in draft.plan.hosts.items() if own.node.master}
    unstarted = [host for host, state in masters.items() if state.moves_together and not state.components]
    return [host for host in unstarted if masters[host].cluster is None]


def together(draft: Draft) -> list[Turn]:
    """No member is healthy before most run, so each starts without waiting."""
    cluster = present(draft.plan.cluster)
    masters = restarted_together(draft)
    plans = {host: own for host, own in waived(draft.plan.hosts).items() if own.state.moves_together}
    members = waived(draft.members)
    for host in plans:
        # A dedicated member has the beginning in its own share.
        beginning = members.get(host, plans[host]).only([move_shares.BEGINNING]).changes
        plans[host] = replace(plans[host], changes={**plans[host].changes, **beginning})
    for host in masters:
        changes = {**restarting.in_two_steps(plans[host]), "stop": [Change("stop", "the control plane")]}
        plans[host] = replace(plans[host], changes=changes)
    opening = [
        moving.BEGIN,
        Step("Lead etcd's old addresses to the new", _redirect, concerns=(move_shares.REDIRECTING,)),
        Step("Stop the control plane", _stop, concerns=("stop",)),
    ]
    running = [preparing.IMAGES, *keys.steps(cluster, members.values()), rollout.RUN_MEMBER]
    starting = [*keys.steps(cluster, map(plans.__getitem__, masters)), restarting.launch(keys.issue)]
    teller = next(host for host, own in plans.items() if own.changes.get(move_shares.REDIRECTING))
    telling = Step("Wait for a quorum, and tell etcd the new addresses", _tell_etcd, on=teller)
    title = "Bring the control plane back at its new addresses"
    return [
        Turn(title, list(plans), opening, plans),
        Turn(title, list(members), running, members),
        Turn(title, masters, starting, plans),
        Turn.once(title, [telling]),
        Turn(title, masters, [restarting.WAIT, preparing.REGISTRY], plans),
    ]


def waived(plans: Plans) -> dict[str, HostPlan]:
    return {host: replace(own, waiver=Waiver.MOVED_TOGETHER) for host, own in plans.items()}


def _redirect(task: Task) -> calls.Done:
    context = task.context
    moves = {old: new for old, new in task.cluster.moves.items() if not context.state.address(old)}
    return task.change(on_host.redirect_peers, calls.Redirect(ip=context.node.ip, device=context.device, moves=moves))


def _stop(task: Task) -> calls.Done:
    return task.change(on_host.stop_control_plane, calls.Timed(timeout=task.settings.timeout))


def _tell_etcd(task: Task) -> None:
    moving.move_members(task, dict(task.cluster.moves))


def ending(draft: Draft) -> list[Turn]:
    """The note of the move goes last, so that the next run finishes whatever is left."""
    cluster = present(draft.plan.cluster)
    hosts = draft.plan.hosts
    moved = [host for host, own in hosts.items() if own.state.moving]
    redirected = [host for host in moved if present(hosts[host].state.moving)["is_together"]]
    title = "End the move"
    return [
        Turn(title, redirected, [Step("Stop leading the old addresses to the new", _end_redirect)]),
        peer_certificates(title, cluster, draft.after_moves),
        Turn(title, moved, [Step("Record the end", _end, concerns=(move_shares.ENDING,))], hosts),
    ]


def _end_redirect(task: Task) -> None:
    task.call(on_host.end_redirect, None)


def _end(task: Task) -> calls.Done:
    return task.change(on_host.end, None)
