# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..plugin_utils import operations
from ..plugin_utils.base.invariants import present
from ..plugin_utils.base.problems import Refusal, some
from ..plugin_utils.planning import quorum
from ..plugin_utils.planning.turn import Step
from ..plugin_utils.running import handing_over, plays, reading, roster
from ..plugin_utils.tasks import journal, results, run_store
from ..plugin_utils.tasks.task import Task
from ..plugin_utils.turns import finishing, joining, keys, preparing, storing

_STEPS = {
    "binaries": preparing.BINARIES,
    "services": preparing.SERVICES,
    "keys": Step("Fetch the CA keys", keys.fetch),
    "token": Step("Create a bootstrap token", joining.create_token),
    "join": Step("Run kubeadm", joining.join, concerns=("node",)),
    "delete token": Step("Delete the bootstrap token", joining.delete_token),
    "registry": preparing.REGISTRY,
}
# To the plan a role is one step, which is done for a host when this one is.
LAST_STEPS = {"prepare": "services", "master0": "store", "masters": "registry", "nodes": "join"}


def _step_of_role(task: Task, name: str) -> Step:
    if name == "store":
        return storing.store(task.stored(run_store.PLAN))
    if task.position is None and _STEPS[name].concerns:
        _refuse_restarts(task, _STEPS[name])
    return _STEPS[name]


def _refuse_restarts(task: Task, named: Step) -> None:
    """A play of the user's has no gate."""
    own = task.plan.only(named.concerns)
    if quorum.stops(own, task.cluster):
        raise Refusal(
            f"{task.host}: this would restart {some(dict.fromkeys(own.restarts))} on a master of a live cluster, with"
            " no check of the quorum. Run site.yml for that, and give the role prepare only the stage preparing."
        )


class ActionModule(Task):
    @property
    def is_step_of_run(self) -> bool:
        """The roster begins a new run, and a token is deleted even after a join has failed."""
        name = self.arguments.get("name")
        return name != "roster" and not (name == "delete token" and self.store.has(journal.FAILURE))

    def act(self) -> results.Result:
        name = self.arguments.get("name")
        if name == "roster":
            return roster.read(self, operations.named)
        if name == "lock":
            return reading.take_lock(self)
        if name == "observe":
            return reading.read_host(self)
        if name in finishing.OWN_TASKS:
            self.position = plays.in_last_turn(self.store, name)
            return self._take_in_turn(self.position) if self.position else {"skipped": True}
        if self.position is None:
            return self.take(_step_of_role(self, str(name)))
        return self._take_in_turn(self.position, name)

    def _take_in_turn(self, position: run_store.Position, name_in_role: str | None = None) -> results.Result:
        turn = present(self.turn)
        step = turn.steps[position.step]
        if not (step.is_once or self.inventory_host in turn.hosts):
            return {"skipped": True}
        is_in_order = plays.is_in_order(self.store, position)
        if is_in_order:
            journal.require_step_before(self.store, int(position.turn), position.step)
        result = self.take(_step_of_role(self, name_in_role) if name_in_role else step)
        if is_in_order and name_in_role in (None, LAST_STEPS.get(step.target)):
            journal.note_done(self.store, int(position.turn), turn, position.step, self.inventory_host)
        if step.is_once and not result.get("failed"):
            handing_over.note_step(self, step, result, is_last=plays.is_last(self.store, position))
        if result.get("summary"):
            result["summary"] = results.readable(result["summary"])
        return result
