"""The base of the tasks that carry out one concern of the plan."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from ...module_utils.shared import calls, layout
from ...module_utils.shared.calls import Done
from ..base.changes import Change
from ..base.problems import Refusal, some
from ..model.stages import Stage
from ..node.context import Cluster, NodeContext
from ..pki import authorities, encryption, rotation_record
from ..planning import module_requests, split_key
from ..planning.host_plan import HostPlan
from . import run_store
from .adapter import Action, Result, report


class PlannedAction(Action):
    """With nothing planned it makes no connection, and with --check it reports the plan instead of acting."""

    concern: ClassVar[str]

    def carry_out(self) -> Done:
        """Do it, and return the module's reply."""
        raise NotImplementedError

    def planned(self) -> list[Change]:
        return list(self.plan.changes.get(self.concern, ()))

    def is_needed(self) -> bool:
        return bool(self.planned())

    def act(self) -> Result:
        result = report(self.planned(), self.diffing)
        if self.checking or not self.is_needed():
            return result
        self.require_backup()
        actions = self.carry_out()["actions"]
        return result | {"changed": bool(actions), "actions": actions}

    def require_gate(self, changes: Iterable[Change]) -> None:
        """Whatever play this task is in, it restarts nothing on a master that has not passed the gate."""
        restarted = [change.subject for change in changes if change.subject in self.plan.restarts]
        if restarted and self.plan.is_behind_gate and not self.store.get(run_store.HAS_PASSED_GATE, self.host):
            raise Refusal(
                f"{self.host}: this would restart {some(dict.fromkeys(restarted))} on a master of a live cluster, with"
                " no check of the quorum. Run site.yml for that, and give the role prepare only the stage preparing."
            )

    def require_passed_gate(self) -> None:
        if not self.store.get(run_store.HAS_PASSED_GATE, self.host):
            raise Refusal(f"{self.host} is left as it is, for it has not passed the gate. Run this again.")

    def require_proofs(self) -> None:
        for ground in self.plan.grounds:
            if not (self.checking or self.store.has(run_store.IS_PROVEN, ground.value)):
                raise Refusal(f"{self.host} is left as it is, for {ground.value} has not been proven. Run this again.")

    def require_drain(self) -> None:
        was_drained = self.store.has(run_store.WAS_EMPTIED, self.plan.node.name)
        if self.plan.changes.get("drain") and not (was_drained or self.checking):
            raise Refusal(f"{self.host} is left as it is, for it has not been drained. Run this again.")

    def require_backup(self) -> None:
        """A plan that begins with a backup changes nothing without it, but for merging the keys that it must hold."""
        stages = self.store.get(run_store.STAGES) or {}
        if stages.get(Stage.BACKING_UP) and self.variables.get("plan_part") != split_key.PART:
            self.require_backup_file()

    def require_backup_file(self) -> None:
        order = self.store.get(run_store.BACKUP_ORDER)
        is_taken = order and all(self.store.has(run_store.HAS_BACKED_UP, host) for host in order.masters)
        path = order and order.path
        if not is_taken or (path and not path.is_file()):
            raise Refusal(f"This run begins with a backup, and {path or 'that'} is not there. Run it again.")

    def drain(self, hosts: Mapping[str, str | None]) -> Done:
        """`hosts` has the inventory's host for each node's name, if there is one."""
        states = {name: self.store.get(run_store.STATE, host) if host else None for name, host in hosts.items()}
        live = self.stored(run_store.STATE, self.host).cluster
        reply = self.call(calls.DRAIN, module_requests.drain(states, live, self.settings))
        for name in hosts:
            self.store.put(run_store.WAS_EMPTIED, name in reply["emptied"], name)
        return reply

    def _fetched_keys(self) -> dict[str, str]:
        fetched = self.secrets()
        if "results" not in fetched:
            return dict(json.loads(fetched.get("files", "{}")))
        # From a loop over masters whose encryption keys differ.
        copies = [json.loads(result["files"])[layout.ENCRYPTION] for result in fetched["results"]]
        return {layout.ENCRYPTION: encryption.merged(copies)}

    def issue(self) -> module_requests.Issued:
        """With the CA keys that the task `authorities` fetched. For a worker they only sign, here on the controller."""
        shared = self._fetched_keys()
        if self.plan.verb == "found":
            key = {layout.ENCRYPTION: shared.get(layout.ENCRYPTION) or encryption.new()}
            shared = authorities.complete(shared, self.settings, self.now) | key
            self.store.put(run_store.NEW_CA, shared["pki/ca.crt"])
        if self.cluster.rotation_stage and shared:
            shared = rotation_record.files_of(shared, self.cluster.rotation_stage)
        return module_requests.issue(self.context, self.plan, shared, self.now)

    @property
    def ca(self) -> str:
        return self.store.get(run_store.NEW_CA) or self.stored(run_store.STATE, self.cluster.ca_holder).ca

    @cached_property
    def cluster(self) -> Cluster:
        return self.stored(run_store.CLUSTER)

    @cached_property
    def plan(self) -> HostPlan:
        return self.plan_of(self.host)

    def plan_of(self, host: str) -> HostPlan:
        whole = self.stored(run_store.HOST_PLAN, host)
        return whole.parts[str(self.variables["plan_part"])] if self.variables.get("plan_part") else whole

    @cached_property
    def context(self) -> NodeContext:
        node, state = self.stored(run_store.NODE, self.host), self.stored(run_store.STATE, self.host)
        # A host of etcd need not see the cluster's variables.
        settings = self.settings if node.is_node else self.with_secrets(self.stored(run_store.SPEC).settings)[self.host]
        return NodeContext(replace(settings, **self.cluster.completed), node, state, self.cluster)
