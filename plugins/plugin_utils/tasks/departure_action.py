"""The base of the tasks that take a node out of a cluster that goes on."""

from ..base.problems import Refusal
from ..operations.remove_node import LeavingNode
from ..planning.grounds import departure
from . import run_store
from .planned import PlannedAction


class DepartureAction(PlannedAction):
    def require_ground(self, node: LeavingNode, *, may_be_member: bool) -> None:
        """By what the cluster last said of the node, to the step `ask`."""
        standing = self.store.get(run_store.STANDING, node.name)
        if standing is None:
            raise Refusal(f"{node.name} is left as it is, for the cluster was not asked whether it may go.")
        was_emptied = bool(self.store.get(run_store.WAS_EMPTIED, node.name))
        is_forced = self.settings_of(self.stored(run_store.MASTER)).force_drain
        reasons = list(departure.undrained(standing, was_emptied=was_emptied, is_forced=is_forced))
        if not may_be_member:
            reasons += departure.still_a_member(standing)
        if reasons:
            raise Refusal(f"{node.name} is left as it is, for {' and '.join(reasons)}. Run this again.")
