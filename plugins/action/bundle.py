# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..plugin_utils.artifacts import bundling
from ..plugin_utils.base.problems import Finding, refuse_if_any
from ..plugin_utils.controller import bundle_builder
from ..plugin_utils.planning.checks import support
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.inventory_action import InventoryAction


class ActionModule(InventoryAction):
    def act(self) -> Result:
        if self.arguments["step"] == "start":
            return self._start()
        host, building, artifacts = self.stored(run_store.BUNDLE)
        settings = self.settings_of(host)
        if self.arguments["step"] == "add":
            artifact = next(file for file in artifacts.files if bundling.label(file) == self.arguments["item"])
            return {"changed": self.checking or bundle_builder.add(artifact, artifacts, settings)}
        if building and not self.checking:
            bundle_builder.finish(artifacts, settings)
        built = "would be built" if self.checking else "is built and verified"
        outcome = built if building else "is intact, and fits the settings"
        return {"changed": building, "summary": bundling.summary(artifacts, settings, outcome)}

    def _start(self) -> Result:
        self.store.clear()
        self.require_whole_inventory()
        spec = self.spec_without_hosts(self.roster())
        settings, findings = spec.common, list(spec.findings)
        if not settings.bundle and "bundle" not in spec.invalid:
            problem = "slipway_bundle is not set. Give the path of the folder or the .tar file to build."
            findings.append(Finding(None, problem))
        refuse_if_any(findings)
        building = bundle_builder.should_build(settings)
        artifacts = (bundle_builder.contents if building else bundle_builder.verify)(spec)
        self.judge(list(support.check_release(artifacts.version, self.now)))
        self.store.put(run_store.BUNDLE, (spec.roster.hosts[0], building, artifacts))
        return {"wanted": [bundling.label(file) for file in artifacts.files] if building else []}
