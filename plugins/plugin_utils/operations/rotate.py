"""`rotate`: replace CAs and keys in three stages. Both are trusted, then the new sign, and then the old are dropped."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from ...module_utils.shared import layout
from ...module_utils.shared.operations import rotation
from ...module_utils.shared.operations.rotation import CA, ENCRYPTION_KEY, FINISH, SERVICE_ACCOUNT_KEY, SIGN, TRUST
from ...module_utils.shared.state import Detail, Progress
from ...module_utils.steps import changing, files, rotating
from ..base.changes import Change
from ..base.problems import Finding, Refusal, some, warning
from ..model.inventory import Spec
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.context import NodeContext
from ..pki import authorities, certificates, rotation_record
from ..planning import grounds, module_requests, node_plans, rotation_rollout, split_key
from ..planning.checks import membership, rotation_checks
from ..planning.host_plan import HostPlan
from ..planning.plan import Inputs, Plan
from ..planning.rotation_rollout import Rollout
from ..planning.turn import Step, Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..settings.topics import upkeep
from ..tasks.results import Result
from ..tasks.run_store import Key
from ..tasks.task import Task
from ..turns import backing_up, finishing, keys, proving, rollout, transitions

_NOT_BEGUN = Progress(serial=0, stage="", done=True, trusted=0, signed=0)
_NEXT = {
    TRUST: "The old keys sign, and the new are trusted too. Hand out kubeconfigs, and go on with rotate.yml.",
    SIGN: "The new keys sign, and the old are trusted too. Restart your pods, and go on with rotate.yml.",
    FINISH: "The old keys are gone. Take a backup, for an earlier one would bring them back.",
}
# As far as this run has come.
_PROGRESS = Key[Progress]("progress")
_IS_OLD_KEY_UNUSED = Key[bool]("old key unused")


@dataclass(frozen=True)
class Rotation:
    """What the steps that open and close a stage know of the whole."""

    kinds: tuple[str, ...]
    # As the masters had noted it before this run.
    progress: Progress
    # The CA has expired, so nothing works that could be kept working.
    is_recovery: bool
    is_bridged: bool
    # The hosts that must show a stage before the next begins, and the nodes that this run cannot give the new CA.
    showing: Sequence[str]
    absent_nodes: Sequence[str]


def _check_request(spec: Spec) -> Iterable[Finding]:
    yield from membership.check_confirmation(spec)
    if not spec.common.rotate and "rotate" not in spec.invalid:
        yield Finding(None, f"slipway_rotate is not set. Give any of {', '.join(rotation.KINDS)}.")


def make(inputs: Inputs) -> Plan:
    inputs = inputs.with_recorded_artifacts()
    # Here those two name the next CA.
    base = node_plans.make(replace(inputs, spec=inputs.spec.with_settings(ca_cert=None, ca_key=None))).plan
    findings = list(base.findings)
    if base.cluster is None:
        return Plan(findings)
    observed = inputs.observed
    settings = inputs.spec.with_settings(**base.cluster.completed).settings
    contexts = {
        host: NodeContext(settings[host], observed.everyone.nodes[host], observed.everyone.states[host], base.cluster)
        for host in observed.everyone.in_play
    }
    whole = _rotation(inputs, base.cluster.issuers)
    findings += rotation_checks.check_hosts(inputs, is_recovery=whole.is_recovery)
    findings += rotation_checks.check_keys(inputs, contexts, is_recovery=whole.is_recovery)
    if any(finding.fatal for finding in findings):
        return Plan(findings)

    turns = transitions.merging_keys(split_key.shares(inputs, contexts))
    if whole.is_recovery:
        text = "A CA has expired. All masters change at once, with no backup. Restart your pods afterwards."
        findings.append(warning(None, text))
    elif not observed.rotation:
        masters, of_backup = backing_up.sources(observed)
        findings += of_backup
        turns.append(backing_up.turn(masters, inputs.spec.common))
    stages = [FINISH] if whole.is_recovery else _stages(observed)
    before = whole.progress["stage"] or None
    for stage in stages:
        # Only for the first do the hosts show what they lack.
        seen = observed.rotation if stage == stages[0] else None
        turns += _stage(whole, Rollout(stage, before, seen, whole.is_recovery), observed, contexts)
        before = stage
    hosts = {host: HostPlan(context.node, context.state, "keep", {}) for host, context in contexts.items()}
    conclusion = partial(_conclude, stages[-1])
    return Plan(findings, cluster=base.cluster, nodes=base.nodes, hosts=hosts, turns=turns, conclusion=conclusion)


def _rotation(inputs: Inputs, issuers: Mapping[str, str]) -> Rotation:
    observed = inputs.observed
    settings = inputs.spec.common
    showing = observed.everyone.in_play if CA in settings.rotate else observed.joined_masters
    absent: set[str] = set()
    if observed.live and CA in settings.rotate:
        absent = set(observed.live.nodes) - {observed.nodes[host].name for host in observed.in_play}
    if noted := observed.rotation:
        return Rotation(
            settings.rotate, noted["progress"], noted["is_recovery"], noted["is_bridged"], showing, sorted(absent)
        )
    cas = [issuers[name] for name in authorities.names(settings) if name != authorities.FRONT_PROXY]
    is_recovery = any(rotation_record.has_expired(ca, inputs.now) for ca in cas)
    return Rotation(
        settings.rotate, _NOT_BEGUN, is_recovery, rotation_record.is_bridged(cas[0]), showing, sorted(absent)
    )


def _stages(observed: Observed) -> Sequence[str]:
    """From the one that it is in, for a node may have missed that."""
    noted = observed.rotation
    first = noted["progress"]["stage"] if noted else TRUST
    masters = (observed.states[host] for host in observed.joined_masters)
    # While a master signs with the old keys, none is dropped.
    if noted and first == FINISH and any(grounds.has_missed_signing(noted, state) for state in masters):
        first = SIGN
    last = rotation.STAGES.index(observed.spec.common.rotate_until)
    return rotation.STAGES[min(rotation.STAGES.index(first), last) : last + 1]


def _stage(whole: Rotation, current: Rollout, observed: Observed, contexts: Mapping[str, NodeContext]) -> list[Turn]:
    stage = current.stage
    leader = contexts[observed.joined_masters[0]]
    cluster = leader.cluster
    shares = {host: rotation_rollout.shares(context, current) for host, context in contexts.items()}
    services = {host: own for host, (own, _) in shares.items() if own.all_changes}
    services = dict(sorted(services.items(), key=lambda entry: bool(entry[1].state.etcd.get("has_leader"))))
    nodes = {host: own for host, (_, own) in shares.items() if own.all_changes}
    masters = rollout.most_urgent_first([host for host in nodes if nodes[host].node.master], nodes)
    workers = [host for host in nodes if not nodes[host].node.master]

    note = Step("Note the stage on each master", partial(_note, whole))
    opening = Step(
        f"Check what depends on the old keys, and begin the stage {stage}",
        partial(_open, whole, stage),
        on=cluster.ca_holder,
        runs_in_check=True,
        check=partial(_check_forks, len(masters)) if whole.is_recovery else None,
    )
    in_cluster = rotation_rollout.closing(leader, current)
    close = Step(
        "Bring the cluster's objects and pods along",
        partial(_close, whole, stage),
        on=cluster.leader,
        changes=in_cluster,
        is_always_due=True,
        runs_in_check=True,
    )
    kubeconfig = finishing.kubeconfig(cluster.leader, leader.settings) if in_cluster else []
    of_stage = f"for the stage {stage}"
    if whole.is_recovery:
        of_masters = [rollout.together(f"Change all masters at once, {of_stage}", cluster, masters, nodes)]
    else:
        of_masters = rollout.one_at_a_time(f"Change the masters, one at a time, {of_stage}", cluster, masters, nodes)
    return [
        Turn(f"Open the stage {stage}", [] if stage == TRUST else whole.showing, [proving.SHOW]),
        Turn(f"Open the stage {stage}", observed.joined_masters, [opening, note]),
        *rollout.members_one_at_a_time(
            f"Change the dedicated etcd hosts, one at a time, {of_stage}", cluster, services
        ),
        *of_masters,
        *rollout.in_batches(f"Change the workers, in batches, {of_stage}", cluster, workers, nodes, observed),
        Turn(f"Close the stage {stage}", observed.joined_masters, [close, *kubeconfig, note]),
    ]


def _check_forks(masters: int, task: Task, _inputs: Inputs) -> Iterable[Finding]:
    if task.forks <= masters // 2:
        yield Finding(None, "Most masters must change at once, and Ansible has too few forks. Give --forks 7.")


def _progress(whole: Rotation, task: Task) -> Progress:
    return task.store.get(_PROGRESS) or whole.progress


def _advance(whole: Rotation, stage: str, task: Task, **fields: object) -> None:
    progress = _progress(whole, task)
    task.store.put(
        _PROGRESS, cast("Progress", {**progress, "serial": progress["serial"] + 1, "stage": stage, **fields})
    )


def _open(whole: Rotation, stage: str, task: Task) -> Result:
    progress = _progress(whole, task)
    is_resumed = progress["stage"] == stage
    if not task.checking and stage != TRUST:
        _prove_stage_before(whole, stage, task)
        # A stage that is resumed may have to repair this very API server. Then the proof waits for its close.
        if not is_resumed or proving.shown(task, [task.host])[task.host].cluster:
            _prove_old_key_unused(whole, stage, task)
    if not is_resumed:
        _refuse_dependents(whole, stage, task)
    # A worker that catches up with a stage that is done holds nothing else up.
    if not (is_resumed and progress["done"]):
        _advance(whole, stage, task, done=False)
    if progress["stage"]:
        return {}
    if not task.checking:
        text = rotation_record.begin(
            keys.read(task),
            whole.kinds,
            task.context.settings,
            task.now,
            _progress(whole, task),
            is_recovery=whole.is_recovery,
        )
        task.change(files.write_owned, [file.spec for file in certificates.as_files({layout.ROTATION: text})])
    return task.report([Change("make", "the new keys")])


def _prove_stage_before(whole: Rotation, stage: str, task: Task) -> None:
    """A stage that is resumed, or gone back to, cuts nothing off that its beginning did not."""
    before = rotation.STAGES[rotation.STAGES.index(stage) - 1]
    if before != _progress(whole, task)["stage"]:
        return
    shown = proving.shown(task, whole.showing)
    noted = shown[task.host].rotation
    reasons = list(grounds.lacking(noted, before, shown)) if noted else [f"{task.host} has no record of the rotation"]
    if reasons:
        headline = f"The stage {stage} has not begun, and both keys are still trusted. Run this again."
        raise Refusal(headline, *(f"- {reason}" for reason in reasons))


def _prove_old_key_unused(whole: Rotation, stage: str, task: Task) -> None:
    if stage == FINISH and ENCRYPTION_KEY in whole.kinds and not task.store.has(_IS_OLD_KEY_UNUSED):
        task.change(changing.ensure_rewritten, proving.rewrite_request(task))
        task.store.put(_IS_OLD_KEY_UNUSED, True)


def _refuse_dependents(whole: Rotation, stage: str, task: Task) -> None:
    progress = _progress(whole, task)
    cuts_off = stage == FINISH or (stage == SIGN and CA in whole.kinds and not whole.is_bridged)
    if not cuts_off or whole.is_recovery or set(whole.kinds) == {ENCRYPTION_KEY}:
        return
    of_tokens = SERVICE_ACCOUNT_KEY in whole.kinds and stage == FINISH
    # In a check, the stages before have no time.
    since = (progress["signed"] if of_tokens else progress["trusted"]) or None
    request = rotation.Search(
        **module_requests.own_pods(task.context), since=since, of_tokens=of_tokens and bool(since)
    )
    found = task.call(rotating.find_dependents, request)
    ways_out = {
        "These nodes may lack the new CA: {}. Bring them into the run, or remove them.": whole.absent_nodes,
        "These pods started before the new keys were there: {}. Restart them.": found["pods"],
        "These Secrets hold a token of the old key: {}. Recreate them without it.": found["tokens"],
        "Karmada holds these tokens: {}. Run karmada.yml for it, with a new kubeconfig.": found["karmada"],
    }
    reasons = [text.format(some(names, 50)) for text, names in ways_out.items() if names]
    if reasons and not task.settings.rotate_despite_dependents:
        raise Refusal(
            f"The stage {stage} has not begun, for it would cut off what depends on the old keys. Both are trusted"
            " meanwhile.",
            *(f"- {reason}" for reason in reasons),
            "Then run this again. To go on regardless, add -e slipway_rotate_despite_dependents=true.",
        )
    for reason in reasons:
        task.warn(reason)


def _close(whole: Rotation, stage: str, task: Task) -> Result:
    result = task.report(task.planned)
    progress = _progress(whole, task)
    if not task.checking:
        # The rotation's record has the last copy of the old key, and goes next.
        _prove_old_key_unused(whole, stage, task)
    if progress["done"]:
        return result
    if task.checking:
        _advance(whole, stage, task, done=True)
        return result
    subjects = [change.subject for change in task.planned]
    request: rotation.Close = {
        **module_requests.own_pods(task.context),
        "stage": stage,
        "kinds": whole.kinds,
        "restarts_pods": "the system's pods" in subjects,
        "rewrite": proving.rewrite_request(task) if "the Secrets" in subjects else None,
        "has_own_etcd": not task.context.settings.etcd_endpoints,
    }
    reply = task.change(rotating.close, request)
    if reply["tokens"]:
        task.warn(f"These Secrets have new tokens. Give them to whoever has a copy: {some(reply['tokens'], 50)}.")
    times = {TRUST: {"trusted": progress["trusted"] or reply["time"]}, SIGN: {"signed": reply["time"]}}
    _advance(whole, stage, task, done=True, **times.get(stage, {}))
    return result | {"changed": bool(reply["actions"]), "actions": reply["actions"]}


def _note(whole: Rotation, task: Task) -> None:
    progress = _progress(whole, task)
    if progress != whole.progress:
        is_over = progress["stage"] == FINISH and progress["done"]
        task.change(rotating.note, None if is_over else progress)


def _conclude(stage: str, task: Task) -> Sequence[str]:
    return () if task.checking else [_NEXT[stage]]


OPERATION = Operation(
    make,
    Scope.CERTIFICATES,
    may_follow=Unfinished.ROTATION,
    merges_split_key=True,
    check_request=_check_request,
    uses=usage.OF_CERTIFICATES
    | usage.only(upkeep.Rotation, upkeep.Backups, "api_server_args", "static_pod_patches", "node_static_pod_patches"),
    observes=(Detail.ETCD,),
    is_for_joined_hosts=True,
)
