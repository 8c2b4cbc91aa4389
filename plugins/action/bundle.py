# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils.artifacts import bundling
from ..plugin_utils.base.problems import Finding, refuse_if_any
from ..plugin_utils.controller import bundle_builder
from ..plugin_utils.planning import support
from ..plugin_utils.settings.table import Settings
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.inventory_action import InventoryAction


class ActionModule(InventoryAction):
    def act(self) -> Result:
        if self.arguments["step"] == "start":
            return self._start()
        host, building, source = self.stored(run_store.BUNDLE)
        settings = self.settings_of(host)
        if self.arguments["step"] == "add":
            artifact = next(each for each in source.files if bundling.label(each) == self.arguments["item"])
            return {"changed": self.checking or bundle_builder.add(artifact, source, settings)}
        if building and not self.checking:
            bundle_builder.finish(source, settings)
        outcome = (
            "would be built"
            if building and self.checking
            else "is built and verified"
            if building
            else "is intact, and fits the settings"
        )
        return {"changed": building, "summary": bundling.summary(source, settings, outcome)}

    def _start(self) -> Result:
        self.store.clear()
        spec = self.spec_without_hosts(self.roster())
        settings: Settings = spec.common
        unset = (
            []
            if settings.bundle or "bundle" in spec.invalid
            else ["slipway_bundle is not set. Give the path of the folder or the .tar file to build."]
        )
        refuse_if_any([*spec.findings, *(Finding(None, text) for text in unset)])
        building = bundle_builder.should_build(settings)
        runtimes = {each.runtime for each in spec.settings.values()}
        source = (bundle_builder.contents if building else bundle_builder.verify)(settings, runtimes)
        self.judge(list(support.check_release(source.version, self.now)))
        self.store.put(run_store.BUNDLE, (spec.roster.hosts[0], building, source))
        return {"wanted": [bundling.label(each) for each in source.files] if building else []}
