"""`doctor`: name the causes of a cluster's or a blank host's faults, and fail if there is one. Nothing changes."""

import json
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ...module_utils.shared.operations.examination import Collect
from ...module_utils.steps.examining import collecting
from ..base.changes import Change
from ..base.problems import Finding, Refusal
from ..controller import sourcing, support_bundle
from ..diagnosis import all_faults, doctor_report, faults, redaction
from ..diagnosis.examined import Examined
from ..diagnosis.faults import Fault, Kind
from ..diagnosis.status_table import Report
from ..planning.checks import host_checks
from ..planning.plan import Inputs, Plan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..settings.table import Settings
from ..tasks import calling, run_store
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import examining
from . import site

_REPORT = run_store.Key[Report]("doctor's report")
# By host.
_SHARE = run_store.Key[Collect]("share of the support bundle")
_TEXTS = run_store.Key[dict[str, str]]("texts")


def make(inputs: Inputs) -> Plan:
    report = Step("Make the report", _report, on=CONTROLLER, runs_in_check=True, shows="Show the report")
    turns = [*examining.turns(inputs, is_thorough=True), Turn.once("Report", [report])]
    if path := inputs.spec.common.support_file:
        write = Step("Write the support bundle", partial(_write, path), on=CONTROLLER, changes=[Change("write", path)])
        turns.append(Turn("Collect logs and configuration", examining.hosts_of(inputs), [Step("Collect", _collect)]))
        turns.append(Turn.once("Conclude", [write]))
    verdict = Step("Fail if there is a fault", _fail_on_faults, on=CONTROLLER, runs_in_check=True)
    return Plan(list(_check_files(inputs.spec.common)), turns=[*turns, Turn.once("Conclude", [verdict])])


def _check_files(settings: Settings) -> Iterable[Finding]:
    if settings.support_file and settings.support_file == settings.doctor_file:
        yield Finding(None, f"slipway_support_file and slipway_doctor_file are both {settings.support_file}. Give two.")


def _of_blank_hosts(inputs: Inputs, examined: Examined) -> Iterable[Fault]:
    """What `site` would refuse them for. The clocks are judged for all hosts anyway."""
    observed = examined.observed
    blank = [host for host in observed.in_play if observed.nodes[host].is_node and not observed.states[host].traces]
    if not blank:
        return
    if inputs.artifacts and not inputs.spec.set_aside:
        planned = site.OPERATION.plan(sourcing.with_network_settled(inputs)).findings
        findings = [each for each in planned if each.host in blank or not (each.host or observed.joined_masters)]
    else:
        findings = [
            finding
            for host in blank
            for finding in host_checks.check_machine(
                host, observed.nodes[host].master, inputs.spec.settings[host], observed.states[host], None
            )
        ]
    clocks = set(host_checks.check_clocks(observed.states))
    yield from all_faults.of_findings(Kind.UNFIT_HOST, (each for each in findings if each not in clocks))


def _report(task: Task) -> Result:
    inputs = task.inputs()
    examined, silences = examining.results(task, inputs)
    found = [*all_faults.faults(examined, silences, task.now), *_of_blank_hosts(inputs, examined)]
    if any(state.traces for state in inputs.states.values()) and not examined.observed.joined_masters:
        found.append(all_faults.has_no_cluster(examined.observed))
    roots = faults.folded(examining.redacted(found, inputs))
    report = doctor_report.make(examined, roots, task.now)
    task.write_report(inputs.spec.common.doctor_file, report)
    task.store.put(_REPORT, report)
    with task.job_result() as result:
        result.verdict = "healthy" if report["healthy"] else "unhealthy"
        result.problems = [fault.sentence for fault in roots if not fault.is_warning]
    if inputs.spec.common.support_file:
        _share_out(task, inputs, examined, roots)
    return {"summary": doctor_report.lines(report)}


def _share_out(task: Task, inputs: Inputs, examined: Examined, roots: Iterable[Fault]) -> None:
    hosts = examining.hosts_of(inputs)
    serving = [host for host in examined.observed.joined_masters if host in hosts and inputs.states[host].cluster]
    foremost = [*serving[:1], *(fault.host for fault in roots if fault.host), *inputs.spec.roster.control_plane]
    for host, size in support_bundle.shares(hosts, foremost).items():
        task.store.put(_SHARE, Collect(most_bytes=size, has_api=host in serving[:1]), host)


def _collect(task: Task) -> None:
    try:
        task.seal(_TEXTS, task.call(collecting.collect, task.stored(_SHARE, task.host)), task.host)
    except calling.UNANSWERED as error:
        task.warn(f"The support bundle lacks {task.host}: {error}")


def _settings(inputs: Inputs, redactor: redaction.Redactor) -> Report:
    common = inputs.spec.common
    of_hosts = {host: redaction.shown_settings(own, common, redactor) for host, own in inputs.spec.settings.items()}
    differing = {host: own for host, own in of_hosts.items() if own}
    return {"all": redaction.shown_settings(common, Settings(), redactor), "hosts": differing}


def _versions(task: Task, inputs: Inputs) -> Report:
    hosts = {host: {"kernel": state.kernel, **state.binaries} for host, state in inputs.states.items()}
    ansible = str(task.variables.own["ansible_version"]["full"])
    return {**support_bundle.of_controller(), "ansible_core": ansible, "hosts": hosts}


def _write(path: str, task: Task) -> Result:
    inputs = task.inputs()
    report = task.stored(_REPORT)
    redactor = examining.redactor(inputs)
    data = {
        "report.json": report,
        "settings.json": _settings(inputs, redactor),
        "versions.json": _versions(task, inputs),
    }
    texts = {name: json.dumps(value, indent=1) + "\n" for name, value in data.items()}
    texts["report.txt"] = "".join(f"{line}\n" for line in doctor_report.lines(report))

    def entries() -> Iterable[tuple[str, str]]:
        yield from texts.items()
        for host in examining.hosts_of(inputs):
            for name, text in (task.unseal(_TEXTS, host) or {}).items():
                directory = "" if name.startswith("cluster/") else f"hosts/{host.replace('/', '-')}/"
                yield directory + name, redactor.file(name, text)

    support_bundle.write(Path(os.path.realpath(os.path.expanduser(path))), entries(), task.now)
    return {"actions": [f"write {path}"]}


def _fail_on_faults(task: Task) -> None:
    report = task.stored(_REPORT)
    if not report["healthy"]:
        raise Refusal(f"{doctor_report.verdict(report)} The report is above.")


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY,
    changes_cluster=False,
    uses=usage.only("doctor_file", "support_file"),
    needs_artifacts=True,
    observes=examining.DETAILS,
)
