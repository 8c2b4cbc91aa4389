"""Locking the cluster and reading its hosts, before there is a plan."""

from datetime import datetime, timezone

from ...module_utils.cluster import lock
from ...module_utils.shared import calls
from ...module_utils.steps import observation
from ..base.problems import Finding, refuse_if_any
from ..model.inventory import Spec
from ..planning.turn import CONTROLLER, Step
from ..settings import reader
from ..tasks import calling, lock_keeper, run_store
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import proving
from . import deciding, plays
from .operation import OPERATION, Operation, Reads

_READERS = run_store.Key[list[str]]("readers")
_OUTSIDE_LIMIT = run_store.Key[list[str]]("outside the limit")
# A host was still at a step of a killed run, so what the others said of the cluster meanwhile is out of date.
_IS_STALE = run_store.Key[bool]("stale")
_TO_LOCK = run_store.Key[list[str]]("to lock")


def arrange(task: Task, operation: Operation, spec: Spec) -> None:
    roster = spec.roster
    in_play = [host for host in roster.all_hosts if host in spec.in_play]
    wanted = {Reads.MASTERS: roster.masters, Reads.CONTROL_PLANE: roster.control_plane}.get(operation.reads, in_play)
    task.store.put(_READERS, [host for host in wanted if host in spec.in_play] or in_play[:1])
    if operation.observes is not None:
        task.store.put(_OUTSIDE_LIMIT, [host for host in roster.control_plane if host not in spec.in_play])
    if operation.takes_lock(spec) and not task.checking:
        task.store.put(_TO_LOCK, list(roster.masters))


def readers(store: run_store.RunStore) -> list[str]:
    return store.get(_READERS) or plays.NOBODY


def first_to_lock(store: run_store.RunStore) -> str:
    """The same master for all, so that of two runs that start together one wins. Observing locks the others."""
    return min(store.get(_TO_LOCK) or [""])


def deciding_steps(store: run_store.RunStore) -> list[plays.Item]:
    operation = store.get(OPERATION)
    steps = [
        Step(f"Read {host}, which is outside the limit", _observe, on=host, runs_in_check=True)
        for host in store.get(_OUTSIDE_LIMIT) or ()
    ]
    if store.has(_IS_STALE) and (spec := store.get(run_store.SPEC)):
        read = [host for host in spec.roster.control_plane if host in spec.in_play and store.has(run_store.STATE, host)]
        steps += (Step(f"Read {host} again", _observe, on=host, runs_in_check=True) for host in read)
    if operation and operation.reading_steps and (inputs := store.inputs(datetime.now(timezone.utc))):
        steps += operation.reading_steps(inputs)
    steps.append(
        Step("Make the plan", deciding.decide, on=CONTROLLER, runs_in_check=True, shows=deciding.SHOW_THE_PLAN)
    )
    return plays.ahead_of_plan(store, steps)


def read_host(task: Task) -> Result:
    operation = task.stored(OPERATION)
    result = {} if operation.observes is None else _observe(task)
    if operation.read_host:
        operation.read_host(task)
    return result


def _observe(task: Task) -> Result:
    # A master that did not get the lock stays unknown, even if it would answer now.
    if task.store.has(run_store.UNREACHABLE, task.host):
        return {"msg": "Unreachable."}
    claim = _claim(task)
    # This spares reading every setting of each of a thousand hosts.
    may_have_sysctls = "slipway_sysctls" in task.variables.own or reader.HOST_SETTINGS in task.variables.own
    sysctls = list(task.settings.sysctls) if may_have_sysctls else []
    details = list(task.stored(OPERATION).observes or ())
    volume_dir = task.store.get(run_store.VOLUME_DIR) or ""
    request = calls.Observe(details=details, sysctls=sysctls, volume_dir=volume_dir, claim=claim)
    try:
        observed = task.call_without_lock(observation.observe, request)
        if claim:
            _hold(task, claim, observed.get("holder"))
        if "holder" in observed:
            request["claim"] = None
            observed = task.call_without_lock(observation.observe, request)
    except calling.UNANSWERED as error:
        return _note_unreachable(task, error)
    if observed.get("has_waited"):
        task.store.put(_IS_STALE, True)
    task.store.put(run_store.STATE, proving.state_of(task, observed), task.host)
    return {}


def _note_unreachable(task: Task, error: Exception) -> Result:
    """Whether this stops the run is for the plan to say."""
    task.store.put(run_store.UNREACHABLE, calling.silence_of(error), task.host)
    return {"msg": "Unreachable."}


def take_lock(task: Task) -> Result:
    claim = _claim(task)
    if claim is None:
        return {"skipped": True}
    try:
        _hold(task, claim, task.call_alone(observation.claim_lock, claim))
    except calling.UNANSWERED as error:
        return _note_unreachable(task, error)
    return {}


def _claim(task: Task) -> calls.Claim | None:
    """None unless this host is a master that the run has yet to lock."""
    if task.host not in (task.store.get(_TO_LOCK) or ()):
        return None
    with task.store.exclusive("lock"):
        if not task.store.has(lock_keeper.LOCK):
            new = lock_keeper.new_holder(f"{task.stored(run_store.PLAYBOOK)}.yml", task.login)
            task.store.put(lock_keeper.LOCK, (new, []))
        holder, masters = task.stored(lock_keeper.LOCK)
    if task.host in masters:
        return None
    return calls.Claim(holder=holder, seconds=lock_keeper.LIFETIME, replaces=[], is_renewal=False)


def _hold(task: Task, claim: calls.Claim, other: calls.LockHolder | None) -> None:
    """`other` is the answer to the claim."""
    while other and other["run"] not in claim["replaces"]:
        has_ended = other["operator"] == claim["holder"]["operator"] and not lock_keeper.is_running(other["pid"])
        if not (has_ended or task.settings.break_lock):
            break
        if not has_ended:
            task.warn(f"slipway_break_lock takes the lock from {lock.describe(other)}.")
        claim = {**claim, "replaces": [*claim["replaces"], other["run"]]}
        other = task.call_alone(observation.claim_lock, claim)
    if other:
        text = (
            f"The cluster is locked by {lock.describe(other)}. Wait until that has ended. If it was killed, its"
            " lock ends within minutes, and -e slipway_break_lock=true takes it at once."
        )
        refuse_if_any([Finding(None, text)])
    renewal: calls.Claim = {**claim, "is_renewal": True}
    lock_keeper.keep(
        task.store,
        claim["holder"],
        task.host,
        lambda: task.call_alone(observation.claim_lock, renewal),
        lambda: task.call_alone(lock.release, claim["holder"]["run"]),
    )
