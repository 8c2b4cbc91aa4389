"""`bundle`: build an offline bundle from the inventory's settings, or verify one against them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from ..artifacts import bundle, catalog
from ..base.invariants import present
from ..base.problems import Finding
from ..controller import bundle_builder
from ..model.inventory import Spec
from ..planning.checks import support
from ..planning.plan import Inputs, Plan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation, Reads
from ..settings.table import Settings
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task


def _check_request(spec: Spec) -> Iterable[Finding]:
    if not spec.common.bundle and "bundle" not in spec.invalid:
        yield Finding(None, "slipway_bundle is not set. Give the path of the directory or the .tar file to build.")


def _needs_no_hosts(_settings: Settings) -> bool:
    return True


def _list_or_verify(task: Task, inputs: Inputs) -> Inputs:
    is_building = bundle_builder.should_build(inputs.spec.common)
    artifacts = bundle_builder.contents(inputs.spec) if is_building else bundle_builder.verify(inputs.spec)
    task.store.put(run_store.ARTIFACTS, artifacts)
    return replace(inputs, artifacts=artifacts, gathered=is_building)


def make(inputs: Inputs) -> Plan:
    artifacts = present(inputs.artifacts)
    is_building = inputs.gathered
    steps = [
        Step(f"Fetch {bundle.label(file)}", partial(_add, file), on=CONTROLLER, runs_in_check=True)
        for file in (artifacts.files if is_building else ())
    ]
    title = "Put the bundle together" if is_building else "Sum the bundle up"
    steps.append(
        Step(title, partial(_finish, is_building), on=CONTROLLER, runs_in_check=True, shows="Show the summary")
    )
    findings = list(support.check_release(artifacts.version, inputs.now))
    return Plan(findings, turns=[Turn.once("Build or verify a bundle", steps)])


def _add(file: catalog.Artifact, task: Task) -> Result:
    return {"changed": task.checking or bundle_builder.add(file, task.stored(run_store.ARTIFACTS), task.common)}


def _finish(is_building: bool, task: Task) -> Result:
    artifacts = task.stored(run_store.ARTIFACTS)
    if not is_building:
        signed = ", is signed by one of slipway_bundle_signers" if task.common.bundle_signers else ""
        outcome = f"is intact{signed}, and fits the settings"
    elif task.checking:
        outcome = "would be built"
    else:
        artifacts = replace(artifacts, checksum=bundle_builder.finish(artifacts, task.common, task.now))
        outcome = "is built, signed and verified" if task.common.bundle_signing_key else "is built and verified"
    return {"changed": is_building, "summary": bundle.summary(artifacts, task.common, outcome)}


OPERATION = Operation(
    make,
    changes_cluster=False,
    check_request=_check_request,
    needs_no_hosts=_needs_no_hosts,
    reads=Reads.NOBODY,
    gather=_list_or_verify,
)
