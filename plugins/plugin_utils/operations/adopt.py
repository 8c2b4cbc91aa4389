"""`adopt`: derive the settings of a running kubeadm or kubespray cluster and, once that is confirmed, take it over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import cast

from ...module_utils.host import disk
from ...module_utils.shared import calls, layout
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.operations import adoption
from ...module_utils.shared.state import HostState
from ...module_utils.steps import adopting
from ...module_utils.steps import stored as storing
from ..adoption import settings_file, takeover
from ..adoption.found import Found
from ..adoption.reading import Reading, read
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.problems import Finding, Invalid, sentences, some, warning
from ..controller import sourcing
from ..controller.addons import loading
from ..model import inventory
from ..model.scope import Scope
from ..node.context import Cluster, NodeContext
from ..pki import certificates
from ..planning import etcd_hosts, firewall_plan, plan, plan_summary
from ..planning.checks import membership
from ..planning.host_plan import HostPlan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation
from ..settings import endpoint, usage
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import backing_up, gate, keys
from . import site

_SURVEY = run_store.Key[adoption.Survey]("survey")


@dataclass(frozen=True)
class Adoption(plan.Plan):
    # The text of slipway_adopt_file. Empty where the cluster's settings are in the inventory already.
    text: str = ""
    report: Sequence[str] = ()
    # What site.yml would do on each host afterwards.
    later: Mapping[str, list[str]] = field(default_factory=dict)


def make(inputs: plan.Inputs) -> Adoption:
    made = _adoption(inputs)
    writing = partial(_write_settings, inputs.spec.common.adopt_file, bool(inputs.spec.common.confirm))
    step = Step("Write the settings", writing, on=CONTROLLER, runs_in_check=True, shows="Show the report")
    return replace(made, findings=[*made.findings, *(inputs.gathered or ())], preface=[step])


def _adoption(inputs: plan.Inputs) -> Adoption:
    """With no artifacts, the reason is among the findings."""
    reading, findings = read(inputs)
    if reading is None:
        return Adoption([*inputs.spec.findings, *findings])
    spec = reading.spec
    cluster = reading.cluster
    name = reading.spec.common.cluster_name
    findings = [*spec.findings, *(membership.check_confirmation(spec) if spec.common.confirm else ())]
    if inputs.artifacts is None or any(finding.fatal for finding in findings):
        return Adoption(findings, text=reading.text)
    if not reading.adopting:
        return Adoption(findings, text=reading.text, report=[f"Cluster {name} is Slipway's already."])
    with_records = {
        host: takeover.as_member(found, cluster, spec.settings[host], inputs.artifacts)
        for host, found in cluster.hosts.items()
    }
    recorded = replace(inputs, spec=spec, states={**inputs.states, **with_records}).with_etcd_settled()
    try:
        contexts = _contexts(reading, recorded, inputs.artifacts)
        takeovers = {host: takeover.of_host(cluster.hosts[host], contexts[host]) for host in reading.adopting}
    except Invalid as error:
        return Adoption([*findings, Finding(None, f"The cluster has what Slipway refuses: {error}")], text=reading.text)
    stored = takeover.stored_inputs(contexts[cluster.first.host]) if reading.text else {}
    states = {
        host: takeover.afterwards(cluster.hosts[host], cluster, contexts[host], own) for host, own in takeovers.items()
    }
    afterwards = replace(recorded, states=_with_stored({**recorded.states, **states}, stored))
    later = gate.guarded(site.make(afterwards), afterwards)
    if unlisted := membership.unlisted_members(recorded.observed):
        findings.append(Finding(None, f"The inventory lacks {some(unlisted)}, of the control plane. List them."))
    refusals = (finding for finding in later.findings if finding.fatal)
    findings += [replace(finding, text=f"site.yml would refuse this: {finding.text}") for finding in refusals]
    for host in recorded.unreachable:
        findings.append(warning(host, "it is unreachable, and is not adopted. Run this again when it is back."))
    to_come = {host: list(map(str, changes)) for host, changes in later.host_changes.items()}
    result = Adoption(findings, text=reading.text, report=_report(reading, later), later=to_come)
    return _confirmed(result, reading, contexts, takeovers, stored) if spec.common.confirm else result


def _contexts(reading: Reading, recorded: plan.Inputs, artifacts: Artifacts) -> dict[str, NodeContext]:
    """Of the cluster as it is, without the blank hosts that would join it."""
    found = reading.cluster
    leader = reading.cluster.first.host
    observed = replace(recorded, spec=replace(recorded.spec, in_play=frozenset(found.hosts))).observed
    is_kept = found.has_own_balancer or found.endpoint == endpoint.of(observed.spec.common)
    cluster = Cluster(
        artifacts,
        observed.backends(),
        leader,
        leader,
        is_new_cluster=False,
        scope=recorded.scope,
        completed=plan.completed_settings(observed.spec),
        etcd_hosts=etcd_hosts.addresses(observed),
        former_endpoint="" if is_kept else str(found.endpoint),
    )
    cluster = firewall_plan.with_peers(cluster, observed)
    everyone = observed.everyone
    return {
        host: NodeContext(observed.spec.settings[host], everyone.nodes[host], everyone.states[host], cluster)
        for host in (leader, *reading.adopting)
    }


def _with_stored(states: Mapping[str, HostState], stored: Mapping[str, str]) -> dict[str, HostState]:
    views = {host: view for host, state in states.items() if (view := state.cluster)}
    updated = {host: replace(view, stored={**view.stored, **stored}) for host, view in views.items()}
    return {host: replace(state, cluster=updated.get(host)) for host, state in states.items()}


def _report(reading: Reading, later: plan.Plan) -> list[str]:
    settings = reading.spec.common
    planned = ((host, change) for host, changes in later.host_changes.items() for change in changes)
    restarts = [warning(host, str(change)) for host, change in planned if change.verb == "restart"]
    if Change("store", "kube-proxy") in later.cluster_changes.get("stored", ()):
        restarts.append(warning(None, "restart kube-proxy"))
    return [
        f"Cluster {settings.cluster_name} runs Kubernetes {settings.version}. To adopt - {some(reading.adopting, 20)}.",
        "What the settings cannot say, and what stays yours:",
        "- The pod network, the add-ons and the container runtime stay yours until the settings name them.",
        *(f"- {line}" for line in sentences([*reading.notes, *later.findings], fatal=False)),
        *(["With these settings, site.yml would then change:"] if later.hosts else []),
        *(f"- {line}" for line in plan_summary.changes(later)),
        *([f"It would restart {'these:' if restarts else 'nothing.'}"] if later.hosts else []),
        *(f"- {line}" for line in sentences(restarts, fatal=False)),
    ]


def _confirmed(
    result: Adoption,
    reading: Reading,
    contexts: Mapping[str, NodeContext],
    takeovers: Mapping[str, takeover.Takeover],
    stored: Mapping[str, str],
) -> Adoption:
    leader = reading.cluster.first.host
    hosts = {}
    for host, own in takeovers.items():
        context = contexts[host]
        changes = {"keys": own.added, "masters" if context.node.master else "others": [Change("adopt", "the host")]}
        hosts[host] = HostPlan(context.node, context.state, "update", changes, details=own)
    sources = takeover.key_sources(reading.cluster)
    adding = [Step(f"Fetch the CA keys of {host}", partial(_fetch_keys, sources[host]), on=host) for host in sources]
    title = "Add the keys that a host lacks under kubeadm's names"
    adding.append(Step(title, _add_keys, concerns=("keys",), is_always_due=True))
    masters = list(dict.fromkeys([leader, *(host for host in hosts if hosts[host].node.master)]))
    held = reading.cluster.live.stored
    to_store = [Change("store", name) for name, value in stored.items() if held.get(name) != value]
    recording_steps = [
        Step("Record the cluster", partial(_record_cluster, stored), on=leader, changes=to_store),
        Step("Record the workers and the dedicated etcd hosts", _record_host, concerns=("others",)),
        Step("Record the masters", _record_host, concerns=("masters",)),
    ]
    turns = [
        Turn("Give the hosts their keys", list(hosts), adding, hosts),
        backing_up.turn(masters, reading.spec.common),
        Turn("Adopt the cluster", list(hosts), recording_steps, hosts),
    ]
    return replace(result, hosts=hosts, turns=turns)


def _survey(task: Task) -> None:
    state = task.store.get(run_store.STATE, task.host)
    if state is None:
        return
    seen = task.call(adopting.survey, None)
    try:
        found = Found(task.host, state, seen)
        seen["answers"] = task.call(adopting.answer, found.questions()) if found.is_master else None
    except (HostError, Invalid, LookupError, TypeError) as error:
        seen["trouble"] = str(error).rstrip(".")
    task.store.put(_SURVEY, seen, task.host)


def _with_artifacts(task: Task, inputs: plan.Inputs) -> plan.Inputs:
    """Adoption installs nothing, so a bundle for another version is only worth a word."""
    surveys = {host: seen for host in inputs.states if (seen := task.store.get(_SURVEY, host))}
    inputs = replace(inputs, surveys=surveys)
    reading = read(inputs)[0]
    if reading is None:
        return inputs
    spec = reading.spec
    task.store.put(run_store.SPEC, inventory.without_secrets(spec, ()))
    artifacts, problems = sourcing.find(spec.common)
    if artifacts is None or problems:
        artifacts = sourcing.from_upstream(spec.common)[0]
    findings = [replace(problem, fatal=False) for problem in problems]
    if artifacts:
        artifacts, of_addons = loading.with_addons(artifacts, replace(spec, switched_on=()))
        findings += of_addons
    return replace(inputs, artifacts=artifacts, gathered=findings)


def _write_settings(file: str, is_confirmed: bool, task: Task) -> Result:
    made = cast(Adoption, task.stored(run_store.PLAN))
    written, lines = _write(task, Path(file).expanduser().resolve(), made.text, is_confirmed) if made.text else ([], [])
    if made.later and not is_confirmed:
        name = task.stored(run_store.SPEC).common.cluster_name
        lines.append(f"To adopt it, run this again with -e slipway_confirm={name}")
    return task.report(written) | {"summary": [*made.report, *lines], "later": made.later}


def _write(task: Task, path: Path, text: str, is_confirmed: bool) -> tuple[list[Change], list[str]]:
    """The user may have edited the file. So a confirmed run leaves it, and any other keeps a copy."""
    old = disk.read(str(path))
    if old and settings_file.says_the_same(old, text):
        return [], [f"{path} has its settings."]
    if old and is_confirmed:
        return [], [f"{path} differs from the cluster, and is left. site.yml --check shows what that changes."]
    lines = [f"{path} {'would get' if task.checking else 'has'} its settings. Put it in group_vars/all."]
    contents = {str(path): text}
    if old:
        # Ansible reads no variables from a name that ends so.
        copy = f"{path}.{task.now:%Y%m%d-%H%M%S}~"
        contents = {copy: old, **contents}
        lines.append(f"What it held is in {copy}.")
    for name, content in () if task.checking else contents.items():
        disk.write(name, content, 0o644)
    return [Change("write", str(path), old or "", text)], lines


def _fetch_keys(paths: Mapping[str, str], task: Task) -> None:
    keys.keep(task, keys.fetched(task) | task.call(adopting.read_keys, paths))


def _add_keys(task: Task) -> calls.Done | None:
    """A master is called even with no key to add, for the backup asks it for the record that it is about to get."""
    if not (task.planned or task.plan.node.master):
        return None
    own: takeover.Takeover = task.plan.details
    shared = keys.fetched(task)
    settings = task.stored(run_store.SPEC).settings[task.host]
    contents = {name: shared[name] for name in own.shared_files}
    files = certificates.as_files(contents | certificates.issue(own.leaves, shared, settings, task.now))
    copies = {f"{layout.KUBERNETES_DIR}/{name}": path for name, path in own.copies.items()}
    request = adoption.AddKeys(record=own.request["record"], files=[file.spec for file in files], copies=copies)
    return task.change(adopting.add_keys, request)


def _record_cluster(inputs: Mapping[str, str], task: Task) -> calls.Done:
    request: calls.Store = {
        "inputs": inputs,
        "objects": {layout.NETWORK_RECORD: []},
        "upgrading": False,
        "forced": (),
        # That is, nothing is written but the record.
        "is_new_cluster": True,
        "stopped_kubelets": (),
        "endpoint": "",
        "timeout": task.settings.timeout,
    }
    return task.change(storing.converge, request)


def _record_host(task: Task) -> calls.Done:
    return task.change(adopting.adopt, task.plan.details.request)


OPERATION = Operation(
    make,
    # It changes none of that, but tells what `site` would.
    Scope.CERTIFICATES | Scope.SETTINGS | Scope.ETCD_MEMBERS,
    only_reads_unless_confirmed=True,
    uses=usage.all_but("addons"),
    read_host=_survey,
    gather=_with_artifacts,
)
