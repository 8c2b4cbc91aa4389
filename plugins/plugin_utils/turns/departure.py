"""The steps that take nodes out of a cluster. Each that destroys first asks the cluster whether it may."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ...module_utils.shared import calls, etcd_members, layout
from ...module_utils.steps import departure, gate
from ..base.changes import Change
from ..base.problems import Refusal, some
from ..planning import grounds
from ..planning.turn import Step
from ..tasks import results, run_store
from ..tasks.task import Task
from . import draining

# By node name: what the cluster last said of it.
_STANDING = run_store.Key[calls.Standing]("standing")


@dataclass(frozen=True)
class LeavingNode:
    name: str
    ip: str
    has_node: bool
    # Its etcd member's health, or None if it has no member.
    healthy_member: bool | None
    # The inventory host, if it answered and has something of this node to clean.
    host: str | None
    is_master: bool = False


@dataclass(frozen=True)
class Departure:
    """The nodes that leave a cluster which goes on. A reset of the whole cluster has none, and nobody to ask."""

    nodes: tuple[LeavingNode, ...] = ()
    # The masters and members that stay, and the master that acts for them.
    etcd: etcd_members.EtcdTopology = etcd_members.EtcdTopology(())  # noqa: RUF009
    leader: str = ""

    @property
    def members(self) -> list[LeavingNode]:
        """Unhealthy members go first, which only helps the quorum."""
        members = [node for node in self.nodes if node.healthy_member is not None]
        return sorted(members, key=lambda node: bool(node.healthy_member))

    @property
    def masters(self) -> list[LeavingNode]:
        return [node for node in self.nodes if node.is_master]

    @property
    def registered(self) -> list[LeavingNode]:
        return [node for node in self.nodes if node.has_node]

    def request(self, nodes: Sequence[LeavingNode], timeout: int) -> calls.Leave:
        addresses = {node.name: node.ip for node in nodes}
        return {"nodes": addresses, "etcd": self.etcd.addresses, "masters": self.etcd.masters_apart, "timeout": timeout}


def drain(leaving: Departure) -> Step:
    changes = [Change("drain", node.name) for node in leaving.registered]
    return Step("Cordon the nodes, and evict their pods", partial(_drain, leaving), on=leaving.leader, changes=changes)


def _drain(leaving: Departure, task: Task) -> calls.Done:
    return draining.drain_nodes(task, {node.name: node.host for node in leaving.registered})


def wait_for_those_that_stay(title: str, leaving: Departure) -> list[Step]:
    """The gate of a removal, which runs on a master that stays."""
    step = Step(title, partial(_wait_for_those_that_stay, leaving), on=leaving.leader)
    return [step] if leaving.members or leaving.masters else []


def _wait_for_those_that_stay(leaving: Departure, task: Task) -> None:
    task.call(gate.wait_until_may_leave, leaving.request([*leaving.members, *leaving.masters], task.settings.timeout))


def stop_api(leaving: Departure) -> list[Step]:
    return [
        Step("Ask the cluster whether they are drained", partial(_ask, leaving, leaving.nodes), on=leaving.leader),
        Step("Stop the control plane, but for etcd", partial(_stop_api, leaving), runs_in_check=True),
    ]


def _stop_api(leaving: Departure, task: Task) -> results.Result:
    _require_own_ground(task, leaving, may_be_member=True)
    request = calls.TearDown(check=task.checking, deletes_backups=False, timeout=task.settings.timeout)
    return results.of_actions(task.call(departure.stop_api, request)["actions"], task.diffing)


def leave_etcd(leaving: Departure) -> Step:
    changes = [Change("remove etcd member", node.name) for node in leaving.members]
    return Step("Remove the members, one at a time", partial(_leave_etcd, leaving), on=leaving.leader, changes=changes)


def _leave_etcd(leaving: Departure, task: Task) -> calls.Done:
    return task.change(departure.leave_etcd, _proven(leaving, leaving.members, task, may_be_member=True))


def clean(leaving: Departure, *, deletes_backups: bool) -> list[Step]:
    title = "Ask the cluster whether they are drained, and out of etcd"
    ask = Step(title, partial(_ask, leaving, leaving.nodes), on=leaving.leader)
    remove = Step("Remove what Slipway installed", partial(_clean, leaving, deletes_backups), runs_in_check=True)
    return [ask, remove] if leaving.nodes else [remove]


def _clean(leaving: Departure, deletes_backups: bool, task: Task) -> results.Result:
    _require_own_ground(task, leaving, may_be_member=False)
    request = calls.TearDown(check=task.checking, deletes_backups=deletes_backups, timeout=task.settings.timeout)
    reply = task.call(departure.tear_down, request)
    for mount in reply["spared"]:
        task.warn(f"{task.host}: {mount} is still mounted, so it and its data were left in place.")
    if namespaces := reply["namespaces"]:
        task.warn(f"{task.host}: {layout.CONTAINERD_DATA} stays, for it also holds {some(namespaces)}.")
    if killed := reply["pods"]:
        task.warn(f"{task.host}: its runtime could not remove these pods, which were killed: {some(killed)}.")
    return results.of_actions(dict.fromkeys(reply["actions"]), task.diffing)


def delete_nodes(leaving: Departure) -> Step:
    changes = [Change("delete node", node.name) for node in leaving.registered]
    return Step("Delete the Node objects", partial(_delete_nodes, leaving), on=leaving.leader, changes=changes)


def _delete_nodes(leaving: Departure, task: Task) -> calls.Done:
    return task.change(departure.delete_nodes, _proven(leaving, leaving.registered, task, may_be_member=False))


def _proven(leaving: Departure, nodes: Sequence[LeavingNode], task: Task, *, may_be_member: bool) -> calls.Leave:
    """The request for these nodes, once the cluster has said that each may go."""
    _ask(leaving, nodes, task)
    for node in nodes:
        _require_ground(task, node, may_be_member=may_be_member)
    return leaving.request(nodes, task.settings.timeout)


def _ask(leaving: Departure, nodes: Sequence[LeavingNode], task: Task) -> None:
    for name, standing in task.call(departure.read_standing, leaving.request(nodes, task.settings.timeout)).items():
        task.store.put(_STANDING, standing, name)


def _require_own_ground(task: Task, leaving: Departure, *, may_be_member: bool) -> None:
    for node in leaving.nodes:
        if node.host == task.host and not task.checking:
            _require_ground(task, node, may_be_member=may_be_member)


def _require_ground(task: Task, node: LeavingNode, *, may_be_member: bool) -> None:
    standing = task.store.get(_STANDING, node.name)
    if standing is None:
        raise Refusal(f"{node.name} is left as it is, for the cluster was not asked whether it may go.")
    was_emptied = bool(task.store.get(draining.WAS_EMPTIED, node.name))
    reasons = list(grounds.undrained(standing, was_emptied=was_emptied, is_forced=task.common.force_drain))
    if not may_be_member:
        reasons += grounds.still_a_member(standing)
    if reasons:
        raise Refusal(f"{node.name} is left as it is, for {' and '.join(reasons)}. Run this again.")
