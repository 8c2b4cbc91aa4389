"""What sets one playbook apart from another. Every default is the strict one."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Flag, auto

from ...module_utils.shared.state import Detail
from ..base.problems import Finding, Refusal
from ..model.inventory import Spec
from ..model.scope import Scope
from ..model.stages import Stage
from ..planning import fixed_settings, split_key
from ..planning.checks import shared_files
from ..planning.plan import Inputs, Plan
from ..settings.table import Settings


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
    # Of the endpoint, or of encryption at rest.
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
            yield (
                Unfinished.TRANSITION,
                Finding(host, f"the change of {what} was interrupted. Run site.yml to finish it."),
            )
    if any(state.rotation for state in inputs.states.values()) and (rotation := inputs.observed.rotation):
        progress = rotation["progress"]
        text = f"The stage {progress['stage']} of the rotation was interrupted. Run rotate.yml again to finish it."
        yield from [] if progress["done"] else [(Unfinished.ROTATION, Finding(None, text))]


@dataclass(frozen=True)
class Operation:
    planner: Callable[[Inputs], Plan] | None = None
    # The only stages to which its plan can give hosts.
    stages: Collection[Stage] = ()
    scope: Scope = Scope.NOTHING
    may_follow: Unfinished = Unfinished.NONE
    observes: Collection[Detail] = ()
    # What it may also follow if its plan only clears away what has failed, without which that could never be finished.
    may_follow_as_repair: Unfinished = Unfinished.NONE
    # If so, it holds the cluster's lock.
    changes_cluster: bool = True
    only_reads_unless_confirmed: bool = False
    # Those that need none work when the bundle is long gone.
    needs_artifacts: bool = False
    tolerates_missing_artifacts: bool = False
    # What can be said of a request before any host is contacted.
    check_request: Callable[[Spec], Iterable[Finding]] = lambda spec: ()
    # Wrong settings are then reported together with the hosts' problems, and not before any host is contacted.
    reports_problems_together: bool = False
    # Whether it goes on, with a warning, over input that an earlier release took and this one refuses.
    waives_objections: bool = False
    warns_of_end_of_life: bool = False
    begins_with_backup: bool = False
    # For one that can do without an inventory: whether these settings point it at another cluster.
    runs_elsewhere: Callable[[Settings], bool] | None = None

    def refusals(self, spec: Spec) -> list[Finding]:
        return [finding for finding in self.check_request(spec) if finding.fatal]

    def takes_lock(self, spec: Spec) -> bool:
        return self.changes_cluster and bool(spec.common.confirm or not self.only_reads_unless_confirmed)

    def plan(self, inputs: Inputs) -> Plan:
        """The guards are here, so that no planner can forget them."""
        if self.planner is None:
            raise Refusal("This operation has no plan. Give the role roster another roster_operation.")
        inputs = inputs.with_etcd_settled().with_defaults_settled()
        if self.waives_objections:
            inputs = replace(inputs, spec=fixed_settings.as_founded(inputs.spec.lenient(), inputs.records))
        split = shared_files.with_split_key(inputs.states) if Stage.MERGING_KEYS in self.stages else {}
        if split:
            inputs = split_key.as_merged(inputs, split)
        blocking = [(work, finding) for work, finding in _unfinished(inputs) if work not in self.may_follow]
        refusals = self.refusals(inputs.spec)
        refusals += [finding for work, finding in blocking if work not in self.may_follow_as_repair]
        plan = self.planner(replace(inputs, spec=inputs.spec.with_findings(refusals), scope=self.scope))
        if split:
            plan = split_key.with_merging(plan, inputs, split)
        if not plan.is_repair:
            refusals += [finding for work, finding in blocking if work in self.may_follow_as_repair]
        stages = {stage: hosts for stage, hosts in plan.stages.items() if stage in self.stages}
        return replace(plan, findings=[*plan.findings, *refusals], stages=stages)
