# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ansible.errors import AnsibleError

from ..module_utils.cluster import lock
from ..module_utils.shared import calls
from ..module_utils.shared.calls import Call, LockHolder, Reply, Request
from ..module_utils.shared.errors import HostError
from ..plugin_utils.base.problems import Finding, refuse_if_any
from ..plugin_utils.tasks import lock_keeper, run_store
from ..plugin_utils.tasks.adapter import Action, Result, Unreachable, plain


class ActionModule(Action):
    def act(self) -> Result:
        if self.arguments["state"] == "absent":
            lock_keeper.release(self.store)
            return {}
        playbook, login = f"{self.stored(run_store.OPERATION)}.yml", self._connection._play_context.remote_user
        holder, masters = self.store.get(run_store.LOCK) or (lock_keeper.new_holder(playbook, plain(login)), [])
        # A loop goes on after an item has failed.
        if self.checking or self.host in masters or self.store.get(run_store.IS_LOCKED_OUT):
            return {"skipped": True}
        claim = calls.Claim(holder=holder, seconds=lock_keeper.LIFETIME, replaces=[], is_renewal=False)
        try:
            other = self._take(claim)
        except (Unreachable, HostError, AnsibleError) as error:
            return self.note_unreachable(error)
        if other:
            self.store.put(run_store.IS_LOCKED_OUT, True)
            lock_keeper.release(self.store)
            text = (
                f"The cluster is locked by {lock.describe(other)}. Wait until that has ended. If it was killed, its"
                " lock ends within minutes, and -e slipway_break_lock=true takes it at once."
            )
            refuse_if_any([Finding(None, text)])
        renewal: calls.Claim = {**claim, "is_renewal": True}
        lock_keeper.keep(
            self.store,
            holder,
            self.host,
            lambda: self._ask(calls.CLAIM_LOCK, renewal),
            lambda: self._ask(calls.RELEASE_LOCK, holder["run"]),
        )
        return {}

    def _take(self, claim: calls.Claim) -> LockHolder | None:
        while other := self._ask(calls.CLAIM_LOCK, claim):
            has_ended = other["operator"] == claim["holder"]["operator"] and not lock_keeper.is_running(other["pid"])
            if other["run"] in claim["replaces"] or not (has_ended or self.settings.break_lock):
                return other
            if not has_ended:
                self.warn(f"slipway_break_lock takes the lock from {lock.describe(other)}.")
            claim = {**claim, "replaces": [*claim["replaces"], other["run"]]}
        return None

    def _ask(self, call: Call[Request, Reply], request: Request) -> Reply:
        try:
            return self.call_without_lock(call, request)
        finally:
            self.remove_remote_scratch()
