"""What sets one playbook apart from another. Every default is the strict one."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto

from ...module_utils.shared.state import Detail
from ..base.problems import Finding
from ..model.inventory import Spec
from ..model.scope import Scope
from ..planning import new_addresses, split_key
from ..planning.checks import membership, shared_files
from ..planning.plan import Inputs, Plan
from ..planning.turn import Step
from ..settings.table import Settings
from ..tasks.run_store import Key
from ..tasks.task import Task
from ..turns import gate


class Unfinished(Flag):
    """Work that an interrupted run has left half done on a host."""

    NONE = 0
    UPGRADE = auto()
    RESTORE = auto()
    # Also the cleaning of a node that is removed.
    RESET = auto()
    MEMBER_REPLACEMENT = auto()
    # A stage of it. Between two, the cluster is whole.
    ROTATION = auto()
    # Of the endpoint, of encryption at rest, or of a host's address.
    TRANSITION = auto()
    ANY = UPGRADE | RESTORE | RESET | MEMBER_REPLACEMENT | ROTATION | TRANSITION


def _unfinished(inputs: Inputs) -> Iterator[tuple[Unfinished, Finding]]:
    for host, state in inputs.states.items():
        # A restore ends an upgrade, and a reset ends both.
        if state.resetting:
            if host in inputs.spec.in_play:
                text = "its reset or removal was interrupted. Run that playbook again to finish it."
                yield Unfinished.RESET, Finding(host, text)
        elif state.restoring:
            yield Unfinished.RESTORE, Finding(host, "its restore was interrupted. Run restore.yml again to finish it.")
        elif state.upgrading:
            text = f"its upgrade to {state.upgrading} is not finished. Run upgrade.yml again."
            yield Unfinished.UPGRADE, Finding(host, text)
        elif state.replacing_member:
            text = "the replacement of its etcd member was interrupted. Run site.yml to finish it."
            yield Unfinished.MEMBER_REPLACEMENT, Finding(host, text)
        # `site` brings a worker along whenever it is back.
        if state.changing and state.record and state.record.master:
            what = "encryption at rest" if state.changing.get("encryption") else "the endpoint"
            text = f"the change of {what} was interrupted. Run site.yml to finish it."
            yield Unfinished.TRANSITION, Finding(host, text)
        if state.moving:
            text = "its move to a new address was interrupted. Run site.yml to finish it."
            yield Unfinished.TRANSITION, Finding(host, text)
    if any(state.rotation for state in inputs.states.values()) and (rotation := inputs.observed.rotation):
        progress = rotation["progress"]
        text = f"The stage {progress['stage']} of the rotation was interrupted. Run rotate.yml again to finish it."
        yield from [] if progress["done"] else [(Unfinished.ROTATION, Finding(None, text))]


class Reads(Enum):
    """Which hosts within --limit are read before the plan. With any, so is the control plane outside the limit."""

    EVERY_HOST = auto()
    CONTROL_PLANE = auto()
    MASTERS = auto()
    NOBODY = auto()


@dataclass(frozen=True)
class Operation:
    """A playbook's row. It is kept for the run's tasks, so none of its functions can be a lambda."""

    # A pure function, which puts the turns in their order.
    planner: Callable[[Inputs], Plan]
    scope: Scope = Scope.NOTHING
    may_follow: Unfinished = Unfinished.NONE
    # What it may also follow if its plan only clears away what has failed, without which that could never be finished.
    may_follow_as_repair: Unfinished = Unfinished.NONE
    # If so, it holds the cluster's lock.
    changes_cluster: bool = True
    only_reads_unless_confirmed: bool = False
    # Whether it gives all masters all encryption keys where those differ. Any other operation is refused then.
    merges_split_key: bool = False
    # If so, its planner sees only hosts that have joined, and is not asked unless a master has.
    is_for_joined_hosts: bool = False

    # What can be said of a request before any host is contacted.
    check_request: Callable[[Spec], Iterable[Finding]] | None = None
    # Wrong settings are then reported together with the hosts' problems, and not before any host is contacted.
    reports_problems_together: bool = False
    # With None, all. A wrong value of any other setting is only worth a warning, so that an emergency never waits.
    uses: Collection[str] | None = None
    warns_of_end_of_life: bool = False
    # Those that need none work when the bundle is long gone.
    needs_artifacts: bool = False
    # For one that can do without an inventory: whether these settings let it.
    needs_no_hosts: Callable[[Settings], bool] | None = None

    reads: Reads = Reads.EVERY_HOST
    # What is observed of a master beyond the usual. With None, no host is observed at all.
    observes: Collection[Detail] | None = ()
    # What else it reads: of each host, then in steps that are taken once, and last on the controller.
    read_host: Callable[[Task], None] | None = None
    reading_steps: Callable[[Inputs], Sequence[Step]] | None = None
    gather: Callable[[Task, Inputs], Inputs] | None = None

    def requested(self, spec: Spec) -> list[Finding]:
        return list(self.check_request(spec)) if self.check_request else []

    def refusals(self, spec: Spec) -> list[Finding]:
        return [finding for finding in self.requested(spec) if finding.fatal]

    def takes_lock(self, spec: Spec) -> bool:
        return self.changes_cluster and bool(spec.common.confirm or not self.only_reads_unless_confirmed)

    def plan(self, inputs: Inputs) -> Plan:
        """The guards are here, so that no planner can forget them."""
        inputs = inputs.with_etcd_settled().with_defaults_settled()
        inputs = replace(inputs, spec=inputs.spec.using(self.uses))
        if Scope.TRANSITIONS in self.scope:
            inputs = new_addresses.as_moved(inputs)
        if self.merges_split_key:
            inputs = split_key.as_merged(inputs, shared_files.with_split_key(inputs.states))
        blocking = [(work, finding) for work, finding in _unfinished(inputs) if work not in self.may_follow]
        refusals = self.refusals(inputs.spec)
        refusals += [finding for work, finding in blocking if work not in self.may_follow_as_repair]
        inputs = replace(inputs, spec=inputs.spec.with_findings(refusals), scope=self.scope)
        plan = self._plan_for_joined_hosts(inputs) if self.is_for_joined_hosts else self.planner(inputs)
        if not plan.is_repair:
            refusals += [finding for work, finding in blocking if work in self.may_follow_as_repair]
        return gate.guarded(plan.with_findings([*split_key.check(inputs), *refusals]), inputs)

    def _plan_for_joined_hosts(self, inputs: Inputs) -> Plan:
        spec, findings = membership.joined_only(inputs.spec, inputs.states)
        if any(finding.fatal for finding in findings):
            return Plan([*spec.findings, *findings])
        return self.planner(replace(inputs, spec=spec)).with_findings(findings)


OPERATION = Key[Operation]("operation")
