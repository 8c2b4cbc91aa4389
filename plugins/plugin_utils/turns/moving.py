"""The steps that a host's move to a new address adds to its turn in a rollout."""

from ...module_utils.shared import calls
from ...module_utils.steps import moving as on_host
from ..base.invariants import present
from ..planning import module_requests, move_shares, new_addresses
from ..planning.turn import Step
from ..tasks.task import Task


def _begin(task: Task) -> calls.Done:
    state = task.plan.state
    moving = present(state.moving)
    request = calls.Move(ips=task.plan.node.ips, former_ips=state.former_ips, moving=moving)
    done = task.change(on_host.begin, request)
    if new_addresses.has_member(state) and not task.cluster.moves_together:
        move_members(task, dict.fromkeys(moving["leaving"], task.plan.node.ip))
    return done


def move_members(task: Task, moves: dict[str, str]) -> None:
    addresses = [*task.cluster.etcd.addresses, *task.cluster.moves]
    task.call(on_host.move_members, calls.MoveMembers(etcd=addresses, moves=moves, timeout=task.settings.timeout))


BEGIN = Step("Record the new address, and tell etcd", _begin, concerns=(move_shares.BEGINNING,))


def follow(on: str) -> Step:
    title = "Wait for the Node's new address, and replace the network's pods"
    return Step(title, _follow, on=on, concerns=(move_shares.FOLLOWING,))


def _follow(task: Task) -> calls.Done:
    addresses = {own.node.name: own.node.ip for own in task.plans if own.changes.get(move_shares.FOLLOWING)}
    # CoreDNS has a pod's address, which stays.
    pods = module_requests.own_pods(task.context) | {"has_dns": False}
    return task.change(on_host.follow_nodes, calls.FollowNodes(**pods, addresses=addresses))
