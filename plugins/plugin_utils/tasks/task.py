"""What a step is given: its host, that host's part of the plan, and the way to call it."""

import base64
import hashlib
import pickle
from dataclasses import replace
from functools import cached_property

from cryptography.fernet import Fernet

from ..base.changes import Change
from ..base.interning import Interner
from ..base.invariants import present
from ..base.problems import Refusal
from ..node.context import Cluster, NodeContext
from ..planning.host_plan import HostPlan
from ..planning.plan import Inputs
from ..planning.turn import Step, Turn
from ..settings import table
from . import action, run_store
from .plain import plain
from .results import Result
from .run_store import Key, Position, Value


class Task(action.Action):
    # The step that it takes, and the changes that the plan has for that.
    step: Step
    planned: list[Change]

    @cached_property
    def position(self) -> Position | None:
        """Where in the plan the task is. None where a play of the user's runs a role."""
        given = self.variables.own.get("turn_step")
        return Position(*plain(given["position"])) if given else None

    @cached_property
    def turn(self) -> Turn | None:
        return self.stored(run_store.TURN, self.position.turn) if self.position else None

    def take(self, step: Step) -> Result:
        """With nothing planned this makes no connection, and with --check it reports the plan instead of acting."""
        self.step = step
        self.planned = step.planned(self.plans if step.concerns else ())
        run = present(step.run)
        if step.runs_in_check:
            return dict(run(self) or {})
        result = self.report(self.planned)
        if self.checking or not step.is_due(self.planned):
            return result
        actions = (run(self) or {}).get("actions", [])
        return result | {"changed": bool(actions), "actions": actions}

    def stored(self, key: Key[Value], name: str = "") -> Value:
        value = self.store.get(key, name)
        if value is None:
            raise Refusal(f"There is no plan for {self.host}. {run_store.NO_PLAN}")
        return value

    def inputs(self) -> Inputs:
        """The spec with its secrets, and what the hosts answered."""
        inputs = self.store.inputs(self.now)
        if inputs is None:
            raise Refusal(f"There is no inventory to plan for. {run_store.NO_PLAN}")
        intern = Interner()
        settings = {host: intern(table.with_secrets_of(own, self.common)) for host, own in inputs.spec.settings.items()}
        return replace(inputs, spec=replace(inputs.spec, settings=settings))

    @cached_property
    def common(self) -> table.Settings:
        """The first master's settings. A host of etcd or a load balancer need not see the cluster's variables."""
        return self.variables.settings(self.stored(run_store.MASTER))

    @cached_property
    def cluster(self) -> Cluster:
        return self.stored(run_store.CLUSTER, self.turn.version if self.turn else "")

    @cached_property
    def plan(self) -> HostPlan:
        return self.plan_of(self.host)

    @cached_property
    def plans(self) -> list[HostPlan]:
        """The host's own; or for a step that is taken once, those of all hosts of the turn."""
        if self.step.is_once and self.turn:
            return list(map(self.plan_of, self.turn.hosts))
        return [self.plan]

    def plan_of(self, host: str) -> HostPlan:
        """A host's share of this turn; or outside a turn, of the plan."""
        turn = self.position.turn if self.position else ""
        own = self.stored(run_store.HOST_PLAN, f"{turn} {host}")
        return replace(own, state=self.stored(run_store.STATE, host))

    @cached_property
    def context(self) -> NodeContext:
        node = self.stored(run_store.NODE, self.host)
        if node.is_node:
            settings = self.settings
        else:
            settings = table.with_secrets_of(self.stored(run_store.SPEC).settings[self.host], self.common)
        state = self.stored(run_store.STATE, self.host)
        kept = self.store.get(run_store.KEPT_VERSION, self.host)
        cluster = self.stored(run_store.CLUSTER, kept) if kept else self.cluster
        return NodeContext(replace(settings, **cluster.completed), node, state, cluster)

    @property
    def ca(self) -> str:
        return self.store.get(run_store.NEW_CA) or self.stored(run_store.STATE, self.cluster.ca_holder).ca

    def seal(self, key: Key[Value], value: Value, name: str = "") -> None:
        """Leave a secret for a later task. It is encrypted with a key that only Ansible's memory holds."""
        self.store.put(Key[bytes](key.name), self._cipher.encrypt(pickle.dumps(value)), name)

    def unseal(self, key: Key[Value], name: str = "") -> Value | None:
        sealed = self.store.get(Key[bytes](key.name), name)
        value: Value | None = pickle.loads(self._cipher.decrypt(sealed)) if sealed else None
        return value

    @property
    def _cipher(self) -> Fernet:
        digest = hashlib.sha256(plain(self.variables.own["plan_seal"]).encode()).digest()
        return Fernet(base64.urlsafe_b64encode(digest))
