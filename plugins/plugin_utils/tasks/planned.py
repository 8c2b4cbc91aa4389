"""The base of the tasks that carry out one concern of the plan."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from ...module_utils.shared import layout
from ...module_utils.shared.calls import Done
from ..base.changes import Change
from ..base.problems import Refusal, some
from ..node.context import Cluster, NodeContext
from ..pki import authorities, encryption, rotation_record
from ..planning import module_requests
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

    def issue(self) -> module_requests.Issued:
        """With the CA keys that the task `authorities` fetched. For a worker they only sign, here on the controller."""
        shared = json.loads(self.secrets().get("files", "{}"))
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
