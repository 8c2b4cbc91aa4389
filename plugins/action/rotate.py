# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from typing import cast

from ..module_utils.shared import calls, layout
from ..module_utils.shared.operations import rotation
from ..module_utils.shared.state import Progress
from ..plugin_utils.base.changes import Change
from ..plugin_utils.base.problems import Refusal, some
from ..plugin_utils.model.stages import Stage
from ..plugin_utils.operations.credentials.rotate import RotationPlan
from ..plugin_utils.pki import certificates, rotation_record
from ..plugin_utils.planning import module_requests
from ..plugin_utils.planning.grounds.rotation import lacking
from ..plugin_utils.planning.grounds.turns import Ground
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.proving import ProvingAction

_ROLLOUT = (Stage.ETCD_HOSTS, Stage.EXPIRED_MASTERS, Stage.CHANGING_MASTERS, Stage.CHANGING_WORKERS)
_NEXT = {
    rotation.TRUST: "The old keys sign, and the new are trusted too. Hand out kubeconfigs, and go on with rotate.yml.",
    rotation.SIGN: "The new keys sign, and the old are trusted too. Restart your pods, and go on with rotate.yml.",
    rotation.FINISH: "The old keys are gone. Take a backup, for an earlier one would bring them back.",
}


class ActionModule(ProvingAction):
    def act(self) -> Result:
        self._stage, step = str(self.variables["rotation_stage"]), self.arguments["step"]
        if step == "show":
            # It may run on every worker, so it does without the whole plan.
            return {} if self._stage == rotation.TRUST else self.show()
        plan = self.stored(run_store.PLAN)
        assert isinstance(plan, RotationPlan)
        self._whole = plan
        self._progress = self.store.get(run_store.PROGRESS) or plan.progress
        if self._stage not in plan.rollouts:
            self.store.add_stages({stage: [] for stage in _ROLLOUT})
            return {"summary": []}
        return {"open": self._open, "close": self._close, "note": self._note}[step]()

    def _advance(self, **fields: object) -> None:
        advanced = {**self._progress, "serial": self._progress["serial"] + 1, "stage": self._stage, **fields}
        self.store.put(run_store.PROGRESS, cast("Progress", advanced))

    def _open(self) -> Result:
        plan, rollout = self._whole, self._whole.rollouts[self._stage]
        if not self.checking:
            self.require_backup()
            self._prove_ground()
            # A stage that is resumed may have to repair this very API server. Then the proof waits for its close.
            if self._progress["stage"] != self._stage or self._has_api:
                self._prove_old_key_unused()
        if self._stage != self._progress["stage"]:
            self._refuse_dependents()
        if plan.is_recovery and self.variables["ansible_forks"] <= len(rollout.stages[Stage.EXPIRED_MASTERS]) // 2:
            raise Refusal("Most masters must change at once, and Ansible has too few forks. Give --forks 7.")
        assert rollout.cluster
        self.store.put(run_store.CLUSTER, rollout.cluster)
        for host, own in rollout.hosts.items():
            self.store.put(run_store.HOST_PLAN, own, host)
        self.store.add_stages(rollout.stages)
        # A worker that catches up with a stage that is done holds nothing else up.
        if self._stage != self._progress["stage"] or not self._progress["done"]:
            self._advance(done=False)
        if self._progress["stage"]:
            return {}
        if not self.checking:
            old, progress = (
                self.call(calls.READ_CREDENTIALS, layout.KUBERNETES_DIR)["authorities"],
                self.stored(run_store.PROGRESS),
            )
            record = rotation_record.begin(
                old, plan.kinds, self.context.settings, self.now, progress, is_recovery=plan.is_recovery
            )
            self.call(rotation.BEGIN, [file.spec for file in certificates.as_files({layout.ROTATION: record})])
        return report([Change("make", "the new keys")], self.diffing)

    def _prove_ground(self) -> None:
        """A stage that is resumed, or gone back to, cuts nothing off that its beginning did not."""
        before = dict(zip(rotation.STAGES[1:], rotation.STAGES, strict=False)).get(self._stage)
        if before is None or before != self._progress["stage"]:
            return
        shown = self.shown(self._whole.stages[Stage.SHOWING])
        record = shown[self.host].rotation
        reasons = list(lacking(record, before, shown)) if record else [f"{self.host} has no record of the rotation"]
        if reasons:
            headline = f"The stage {self._stage} has not begun, and both keys are still trusted. Run this again."
            raise Refusal(headline, *(f"- {reason}" for reason in reasons))

    @property
    def _has_api(self) -> bool:
        shown = self.store.get(run_store.SHOWN, self.host)
        return bool(shown and shown.cluster)

    def _prove_old_key_unused(self) -> None:
        drops_key = self._stage == rotation.FINISH and rotation.ENCRYPTION_KEY in self._whole.kinds
        if drops_key and not self.store.has(run_store.IS_PROVEN, Ground.KEY_IS_UNUSED.value):
            self.call(calls.ENSURE_REWRITTEN, self.rewrite_request())
            self.store.put(run_store.IS_PROVEN, True, Ground.KEY_IS_UNUSED.value)

    def _refuse_dependents(self) -> None:
        plan, progress, kinds = self._whole, self._progress, set(self._whole.kinds)
        cuts_off = self._stage == rotation.FINISH or (
            self._stage == rotation.SIGN and rotation.CA in kinds and not plan.is_bridged
        )
        if not cuts_off or plan.is_recovery or kinds == {rotation.ENCRYPTION_KEY}:
            return
        of_tokens = rotation.SERVICE_ACCOUNT_KEY in kinds and self._stage == rotation.FINISH
        # In a check, the stages before have no time.
        since = (progress["signed"] if of_tokens else progress["trusted"]) or None
        request = rotation.Search(
            **module_requests.own_pods(self.context), since=since, of_tokens=of_tokens and bool(since)
        )
        found = self.call(rotation.FIND_DEPENDENTS, request)
        ways_out = {
            "These nodes may lack the new CA: {}. Bring them into the run, or remove them.": plan.absent_nodes,
            "These pods started before the new keys were there: {}. Restart them.": found["pods"],
            "These Secrets hold a token of the old key: {}. Recreate them without it.": found["tokens"],
            "Karmada holds these tokens: {}. Run karmada.yml for it, with a new kubeconfig.": found["karmada"],
        }
        reasons = [text.format(some(names, 50)) for text, names in ways_out.items() if names]
        if not self.settings.rotate_despite_dependents and reasons:
            raise Refusal(
                f"The stage {self._stage} has not begun, for it would cut off what depends on the old keys. Both are"
                " trusted meanwhile.",
                *(f"- {reason}" for reason in reasons),
                "Then run this again. To go on regardless, add -e slipway_rotate_despite_dependents=true.",
            )
        for reason in reasons:
            self.warn(reason)

    def _close(self) -> Result:
        planned = self._whole.rollouts[self._stage].cluster_changes["close"]
        result = report(planned, self.diffing) | {"summary": [_NEXT[self._stage]] * (not self.checking)}
        if not self.checking:
            # The rotation's record has the last copy of the old key, and goes next.
            self._prove_old_key_unused()
        if self._progress["done"]:
            return result
        if self.checking:
            self._advance(done=True)
            return result
        settings, subjects = self.context.settings, [change.subject for change in planned]
        rewrite = self.rewrite_request() if "the Secrets" in subjects else None
        request: rotation.Close = {
            **module_requests.own_pods(self.context),
            "stage": self._stage,
            "kinds": self._whole.kinds,
            "restarts_pods": "the system's pods" in subjects,
            "rewrite": rewrite,
            "has_own_etcd": not settings.etcd_endpoints,
        }
        reply = self.call(rotation.CLOSE, request)
        if reply["tokens"]:
            self.warn(f"These Secrets have new tokens. Give them to whoever has a copy: {some(reply['tokens'], 50)}.")
        times = {
            rotation.TRUST: {"trusted": self._progress["trusted"] or reply["time"]},
            rotation.SIGN: {"signed": reply["time"]},
        }
        self._advance(done=True, **times.get(self._stage, {}))
        return result | {"changed": bool(reply["actions"]), "actions": reply["actions"]}

    def _note(self) -> Result:
        if not self.checking and self._progress != self._whole.progress:
            is_over = self._progress["stage"] == rotation.FINISH and self._progress["done"]
            self.call(rotation.NOTE, None if is_over else self._progress)
        return {}
