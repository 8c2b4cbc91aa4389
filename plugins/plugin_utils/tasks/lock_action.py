"""The base of the tasks that take the cluster's lock on a master."""

from ...module_utils.cluster import lock
from ...module_utils.shared import calls
from ...module_utils.shared.calls import LockHolder
from ..base.problems import Finding, refuse_if_any
from . import lock_keeper, run_store
from .adapter import Action
from .plain import plain


class LockAction(Action):
    def claim(self) -> calls.Claim | None:
        """None unless this host is a master that the run has yet to lock."""
        if self.checking or self.host not in (self.store.get(run_store.TO_LOCK) or ()):
            return None
        with self.store.turn("lock"):
            playbook, login = f"{self.stored(run_store.OPERATION)}.yml", self._connection._play_context.remote_user
            holder, masters = self.store.get(run_store.LOCK) or (lock_keeper.new_holder(playbook, plain(login)), [])
            self.store.put(run_store.LOCK, (holder, masters))
        claim = calls.Claim(holder=holder, seconds=lock_keeper.LIFETIME, replaces=[], is_renewal=False)
        return None if self.host in masters else claim

    def hold(self, claim: calls.Claim, other: LockHolder | None) -> None:
        """`other` is the answer to the claim."""
        while other and other["run"] not in claim["replaces"]:
            has_ended = other["operator"] == claim["holder"]["operator"] and not lock_keeper.is_running(other["pid"])
            if not (has_ended or self.settings.break_lock):
                break
            if not has_ended:
                self.warn(f"slipway_break_lock takes the lock from {lock.describe(other)}.")
            claim = {**claim, "replaces": [*claim["replaces"], other["run"]]}
            other = self.call_alone(calls.CLAIM_LOCK, claim)
        if other:
            text = (
                f"The cluster is locked by {lock.describe(other)}. Wait until that has ended. If it was killed, its"
                " lock ends within minutes, and -e slipway_break_lock=true takes it at once."
            )
            self.store.put(run_store.IS_LOCKED_OUT, True)
            refuse_if_any([Finding(None, text)])
        renewal: calls.Claim = {**claim, "is_renewal": True}
        lock_keeper.keep(
            self.store,
            claim["holder"],
            self.host,
            lambda: self.call_alone(calls.CLAIM_LOCK, renewal),
            lambda: self.call_alone(calls.RELEASE_LOCK, claim["holder"]["run"]),
        )
