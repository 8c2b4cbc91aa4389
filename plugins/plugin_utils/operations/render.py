"""`render`: write the cluster's definition to a new folder, which is private and holds no secret."""

import os
import shutil
import tempfile
from pathlib import Path

from ...module_utils.shared.operations import addons
from ..base.problems import Finding
from ..controller.addons import loading
from ..controller.backups import backup_file
from ..planning import assumed_hosts, rendering
from ..planning.checks import support
from ..planning.plan import Inputs, Plan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation, Reads
from ..tasks.results import Result
from ..tasks.task import Task
from . import site


def make(_inputs: Inputs) -> Plan:
    step = Step("Write the files", _render, on=CONTROLLER, runs_in_check=True, shows="Show the summary")
    return Plan([], turns=[Turn.once("Render the cluster's definition", [step])])


def _refusals_of_site(inputs: Inputs) -> list[Finding]:
    settings = inputs.spec.common
    findings = site.OPERATION.plan(assumed_hosts.inputs(inputs)).findings
    if settings.backup_schedule:
        findings += backup_file.check_encryption(settings, "recipients")
    return [finding for finding in findings if finding.fatal]


def _render(task: Task) -> Result:
    inputs = task.inputs()
    spec = inputs.spec
    artifacts = inputs.artifacts
    is_refused = any(finding.fatal for finding in spec.findings)
    parts = {}
    if artifacts and not is_refused:
        present = [each for each in loading.load(spec, artifacts)[0] if each.part.inputs != addons.ABSENT]
        parts = {each.part.name: each.rendered(artifacts, spec.common) for each in present}
    files, findings = rendering.render(spec, artifacts, parts, _refusals_of_site(inputs))
    findings += support.check_release(artifacts.version, task.now) if artifacts else ()
    folder = Path(spec.common.render_dir or "").expanduser().absolute()
    if not spec.common.render_dir and "render_dir" not in spec.invalid:
        problem = "slipway_render_dir is not set. Name a new directory: -e slipway_render_dir=out."
        findings.append(Finding(None, problem))
    elif spec.common.render_dir and os.path.lexists(folder):
        problem = f"slipway_render_dir {folder} exists, and is never overwritten. Name a new one."
        findings.append(Finding(None, problem))
    task.judge(findings)
    if not task.checking:
        _write(folder, files)
    verb = "would get" if task.checking else "has"
    return {"changed": True, "summary": [f"{folder} {verb} {len(files)} files for {len(spec.in_play)} hosts."]}


def _write(folder: Path, files: dict[str, str]) -> None:
    """The folder appears only when it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=f".{folder.name}."))
    mask = os.umask(0o077)
    try:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(content, encoding="utf-8")
        draft.rename(folder)
    finally:
        os.umask(mask)
        shutil.rmtree(draft, ignore_errors=True)


OPERATION = Operation(
    make, changes_cluster=False, reports_problems_together=True, needs_artifacts=True, reads=Reads.NOBODY
)
