# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import os
import shutil
import tempfile
from pathlib import Path

from ..module_utils.shared.operations import addons
from ..plugin_utils.base.problems import Finding
from ..plugin_utils.controller.addons import loading
from ..plugin_utils.operations import render
from ..plugin_utils.planning.checks import support
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Action, Result


def _write(folder: Path, files: dict[str, str]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft, mask = Path(tempfile.mkdtemp(dir=folder.parent, prefix=f".{folder.name}.")), os.umask(0o077)
    try:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(content, encoding="utf-8")
        draft.rename(folder)
    finally:
        os.umask(mask)
        shutil.rmtree(draft, ignore_errors=True)


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        if self.store.get(run_store.SPEC) is None:
            return {"summary": ["No host of a cluster is in this run."]}
        inputs = self.inputs()
        spec, artifacts = inputs.spec, inputs.artifacts
        is_refused = any(finding.fatal for finding in spec.findings)
        parts = {}
        if artifacts and not is_refused:
            present = [each for each in loading.load(spec, artifacts)[0] if each.part.inputs != addons.ABSENT]
            parts = {each.part.name: each.rendered(artifacts, spec.common) for each in present}
        files, findings = render.render(spec, artifacts, parts)
        findings += support.check_release(artifacts.version, self.now) if artifacts else ()
        folder = Path(spec.common.render_dir or "").expanduser().absolute()
        if not spec.common.render_dir and "render_dir" not in spec.invalid:
            problem = "slipway_render_dir is not set. Name a new folder: -e slipway_render_dir=out."
            findings.append(Finding(None, problem))
        elif spec.common.render_dir and os.path.lexists(folder):
            problem = f"slipway_render_dir {folder} exists, and is never overwritten. Name a new one."
            findings.append(Finding(None, problem))
        self.judge(findings)
        if not self.checking:
            _write(folder, files)
        verb = "would get" if self.checking else "has"
        return {"changed": True, "summary": [f"{folder} {verb} {len(files)} files for {len(spec.in_play)} hosts."]}
