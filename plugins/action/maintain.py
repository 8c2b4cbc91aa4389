# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from dataclasses import replace

from ..module_utils.shared import calls
from ..plugin_utils.base.changes import Change
from ..plugin_utils.node import system
from ..plugin_utils.operations import maintain
from ..plugin_utils.settings.table import Settings
from ..plugin_utils.tasks import journal, run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.planned import PlannedAction


class ActionModule(PlannedAction):
    def act(self) -> Result:
        steps = {
            "look": self._look,
            "reboot": self._reboot,
            "wait": self._wait,
            "note": self._note,
            "finish": self._finish,
        }
        return steps.get(self.arguments["step"], super().act)()

    @property
    def _common(self) -> Settings:
        """A host of etcd need not see the cluster's variables."""
        return self.settings_of(self.stored(run_store.MASTER))

    def _updates(self, *, is_wanted: bool) -> calls.Updates:
        return {"is_wanted": is_wanted, "proxy": system.package_proxy(self._common)}

    def _look(self) -> Result:
        state = self.store.get(run_store.STATE, self.host)
        if state and (state.joined or state.has_member_service):
            upkeep = self.call(calls.LOOK_FOR_UPKEEP, self._updates(is_wanted=not self._common.maintain_tasks))
            self.store.put(run_store.STATE, replace(state, upkeep=upkeep), self.host)
        return {}

    def planned(self) -> list[Change]:
        return self.plan.changes["update"]

    def _require_out_of_service(self) -> None:
        self.require_drain()
        if self.plan.is_behind_gate or self.plan.state.has_member_service:
            self.require_passed_gate()

    def carry_out(self) -> calls.Done:
        self._require_out_of_service()
        return self.call(calls.UPDATE_PACKAGES, self._updates(is_wanted=True))

    def _reboot(self) -> Result:
        is_due = maintain.REBOOT in self.plan.changes["reboot"]
        if self.plan.changes["reboot"] and not (is_due or self.checking):
            is_due = self.call(calls.LOOK_FOR_UPKEEP, self._updates(is_wanted=False))["must_reboot"]
        if is_due:
            self._require_out_of_service()
        # A server's firmware alone may take minutes.
        return {"is_due": is_due, "timeout": 3 * self.settings.timeout}

    def _wait(self) -> Result:
        before = self.plan.state.upkeep
        if before and not self.checking:
            boot_id = self.call(calls.WAIT_FOR_HOST, calls.Timed(timeout=self.settings.timeout))
            if boot_id != before["boot_id"]:
                self.store.put(run_store.BOOT, calls.Boot(id=boot_id, after=before["time"]), self.host)
        return {}

    def _note(self) -> Result:
        if not self.checking:
            self.call(calls.NOTE_MAINTAINED, True)
        journal.end_turn(self.store, self.host)
        return {}

    def _finish(self) -> Result:
        journal.require_turns_before(self.store, ())
        if not self.checking and (self.plan.verb != "keep" or self.plan.state.maintained):
            self.call(calls.NOTE_MAINTAINED, False)
        return {}
