# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

import json
from dataclasses import replace
from pathlib import Path

from ..module_utils.host import disk
from ..module_utils.shared import calls, layout
from ..module_utils.shared.errors import HostError
from ..module_utils.shared.operations import adoption
from ..plugin_utils.adoption import settings_file
from ..plugin_utils.adoption.found import Found
from ..plugin_utils.artifacts.catalog import Artifacts
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import Finding, Invalid
from ..plugin_utils.controller import sourcing
from ..plugin_utils.controller.addons import loading
from ..plugin_utils.model import inventory
from ..plugin_utils.model.inventory import Spec
from ..plugin_utils.model.stages import Stage
from ..plugin_utils.operations import adopt, table
from ..plugin_utils.pki import certificates
from ..plugin_utils.settings.table import Settings
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.backup_action import BackupAction
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction, BackupAction):
    def act(self) -> Result:
        own = {"survey": self._survey, "plan": self._plan, "keys": self._keys}.get(self.arguments["step"])
        return own() if own else super().act()

    def _survey(self) -> Result:
        state = self.store.get(run_store.STATE, self.host)
        if state is None:
            return {}
        survey = self.call(adoption.SURVEY, None)
        try:
            found = Found(self.host, state, survey)
            survey["answers"] = self.call(adoption.ASK, found.questions()) if found.is_master else None
        except (HostError, Invalid, LookupError, TypeError) as error:
            survey["trouble"] = str(error).rstrip(".")
        self.store.put(run_store.SURVEY, survey, self.host)
        return {}

    def _plan(self) -> Result:
        inputs = self.inputs()
        surveys = {host: survey for host in inputs.states if (survey := self.store.get(run_store.SURVEY, host))}
        inputs = replace(inputs, surveys=surveys)
        findings: list[Finding] = []
        if reading := adopt.read(inputs)[0]:
            artifacts, findings = self._artifacts(reading.spec)
            inputs = replace(inputs, artifacts=artifacts)
        plan = table.named(self.stored(run_store.OPERATION)).plan(inputs)
        assert isinstance(plan, adopt.Adoption)
        if plan.hosts:
            settings = replace(inputs.spec.common, cluster_name=(reading or inputs).spec.common.cluster_name)
            sources, of_backup = self.choose_backup(plan.stages[Stage.BACKUP_SOURCE], settings)
            findings += of_backup
            plan = replace(plan, stages={**plan.stages, Stage.BACKUP_SOURCE: sources})
        for host, own in plan.takeovers.items():
            self.store.put(run_store.TAKEOVER, own, host)
        plan = replace(plan, findings=[*plan.findings, *findings], takeovers={})
        self.store.put(run_store.ADOPTION, plan)
        self.store.put(run_store.PLAN, plan)
        if reading:
            self.store.put(run_store.SPEC, inventory.without_secrets(reading.spec, ()))
        written, lines = self._write(plan.text, inputs.spec.common) if plan.text else ([], [])
        if plan.later and not plan.hosts and reading:
            lines.append(f"To adopt it, run this again with -e slipway_confirm={reading.spec.common.cluster_name}")
        return report(written, self.diffing) | {"summary": [*plan.report, *lines], "later": plan.later}

    def _artifacts(self, spec: Spec) -> tuple[Artifacts | None, list[Finding]]:
        """Adoption installs nothing, so a bundle for another version is only worth a word."""
        settings = spec.common
        artifacts, findings = sourcing.find(settings)
        if artifacts is None or findings:
            artifacts = sourcing.from_upstream(settings)[0]
        artifacts, more = loading.with_addons(artifacts, replace(spec, switched_on=())) if artifacts else (None, [])
        return artifacts, [*(replace(finding, fatal=False) for finding in findings), *more]

    def _write(self, text: str, settings: Settings) -> tuple[list[Change], list[str]]:
        """The user may have edited it. So a confirmed run leaves it, and any other keeps a copy."""
        path = Path(settings.adopt_file).expanduser().resolve()
        old = disk.read(str(path))
        if old and settings_file.says_the_same(old, text):
            return [], [f"{path} has its settings."]
        if old and settings.confirm:
            return [], [f"{path} differs from the cluster, and is left. site.yml --check shows what that changes."]
        # Ansible reads no variables from a name that ends so.
        copy = f"{path}.{self.now:%Y%m%d-%H%M%S}~"
        if not self.checking:
            for name, content in {**({copy: old} if old else {}), str(path): text}.items():
                disk.write(name, content, 0o644)
        lines = [f"{path} {'would get' if self.checking else 'has'} its settings. Put it in group_vars/all."]
        return [Change("write", str(path), old or "", text)], lines + [f"What it held is in {copy}."] * bool(old)

    def _keys(self) -> Result:
        sources = self.stored(run_store.ADOPTION).key_sources[self.host]
        return {"files": json.dumps({} if self.checking else self.call(adoption.READ_KEYS, sources))}

    def planned(self) -> list[Change]:
        if self.arguments["step"] == "cluster":
            return list(self.stored(run_store.ADOPTION).cluster_changes["stored"])
        return list(self.plan.changes.get(self.arguments["step"], ()))

    def is_needed(self) -> bool:
        """The backup asks a master for the record that it is about to get."""
        return bool(self.planned()) or (self.arguments["step"] == "add" and self.plan.node.master)

    def carry_out(self) -> calls.Done:
        if self.arguments["step"] != "add":
            self.require_backup_file()
        if self.arguments["step"] == "cluster":
            request: calls.Store = {
                "inputs": self.stored(run_store.ADOPTION).stored,
                "objects": {layout.NETWORK_RECORD: []},
                "upgrading": False,
                "forced": (),
                # That is, nothing is written but the record.
                "is_new_cluster": True,
                "stopped_kubelets": (),
                "endpoint": "",
                "timeout": self.settings.timeout,
            }
            return self.call(calls.STORE, request)
        own = self.stored(run_store.TAKEOVER, self.host)
        if self.arguments["step"] != "add":
            return self.call(adoption.ADOPT, own.request)
        shared = {
            name: text for entry in self.secrets()["results"] for name, text in json.loads(entry["files"]).items()
        }
        settings = self.stored(run_store.SPEC).settings[self.host]
        contents = {name: shared[name] for name in own.shared_files}
        files = certificates.as_files(contents | certificates.issue(own.leaves, shared, settings, self.now))
        copies = {f"{layout.KUBERNETES_DIR}/{name}": path for name, path in own.copies.items()}
        return self.call(
            adoption.ADD_KEYS,
            adoption.AddKeys(record=own.request["record"], files=[file.spec for file in files], copies=copies),
        )
