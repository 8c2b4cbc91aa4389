# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ..plugin_utils import rendering, support
from ..plugin_utils.controller import addon_files
from ..plugin_utils.controller.adapter import Action, Result
from ..plugin_utils.problems import Finding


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
        if self.store.get("spec") is None:
            return {"summary": ["No host of a cluster is in this run."]}
        spec, supply = self.store.get("spec")
        spec = replace(spec, settings=self.with_secrets(spec.settings))
        parts = addon_files.load(spec.common, supply.version)[0] if supply else {}
        files, findings = rendering.render(spec, supply, parts)
        findings += support.check_release(supply.version, self.now) if supply else ()
        folder = Path(spec.common.render_dir or "").expanduser().absolute()
        if not spec.common.render_dir and "render_dir" not in spec.invalid:
            findings.append(
                Finding(None, "slipway_render_dir is not set. Name a new folder: -e slipway_render_dir=out.")
            )
        elif spec.common.render_dir and os.path.lexists(folder):
            findings.append(
                Finding(None, f"slipway_render_dir {folder} exists, and is never overwritten. Name a new one.")
            )
        self.judge(findings)
        if not self.checking:
            _write(folder, files)
        verb = "would get" if self.checking else "has"
        return {"changed": True, "summary": [f"{folder} {verb} {len(files)} files for {len(spec.in_play)} hosts."]}
