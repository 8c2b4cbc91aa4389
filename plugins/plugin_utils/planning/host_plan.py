"""One host's share of a plan, and its parts where the host takes more than one turn."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from ...module_utils.shared.calls import Probe
from ...module_utils.shared.state import HostState
from ..base.changes import Change
from ..model.identity import Node
from ..model.scope import Scope
from ..node import node_config, software, system
from ..node.context import NodeContext
from ..node.node_config import Work

Verb = Literal["found", "join", "update", "upgrade", "restore", "keep"]
_NO_WORK = Work([], [], {}, {}, [])


@dataclass(frozen=True)
class HostPlan:
    node: Node
    state: HostState
    verb: Verb
    # By concern, which is also by task.
    changes: Mapping[str, list[Change]]
    work: node_config.Work
    probes: list[Probe] = field(default_factory=list)
    # For a joining master: the blank ones that come after it.
    blank_masters: tuple[str, ...] = ()
    # What is done in earlier plays, by the name that those give in `plan_part`.
    parts: Mapping[str, HostPlan] = field(default_factory=dict)
    # For such a part: the components whose restart it leaves to a later one.
    restart_later: tuple[str, ...] = ()

    @property
    def all_changes(self) -> list[Change]:
        return [change for each in (*self.parts.values(), self) for found in each.changes.values() for change in found]

    @property
    def joins_as(self) -> str | None:
        """As `kubeadm_config` names the roles."""
        return {"found": "master0", "join": "master" if self.node.master else "node"}.get(self.verb)

    @property
    def restarts(self) -> list[str]:
        started = [
            each.subject for found in self.changes.values() for each in found if each.verb in ("start", "restart")
        ]
        return [name for name in started if not name.endswith(".timer")]


def make(context: NodeContext, now: datetime, *, restart: Collection[str], api_is_down: bool) -> HostPlan:
    state = context.state
    if Scope.SETTINGS not in context.cluster.scope:
        work = node_config.renewal(context)
        return HostPlan(context.node, state, "update", {"node": node_config.differences(context, work)}, work)
    work = node_config.work(context, now, restart=restart, api_is_down=api_is_down)
    found = {
        "system": system.differences(system.wanted(context), state),
        **software.differences(context, new_certificates=any(leaf.unit for leaf in work.leaves)),
        "node": node_config.differences(context, work),
    }
    if "kubelet" in work.inputs:
        # kubeadm restarts it later. Until then it may lack a valid certificate, or the flags of its new version.
        found["kubelet"] = [each for each in found["kubelet"] if each.verb not in ("start", "restart")]
    verb: Verb = "update" if any(found.values()) else "keep"
    if not state.joined:
        verb = "found" if context.cluster.founding and context.node.host == context.cluster.leader else "join"
        found["node"].append(Change(verb, "the cluster"))
    return HostPlan(context.node, state, verb, found, work)


def split(
    whole: HostPlan, context: NodeContext, name: str, found: Mapping[str, list[Change]], work: Work = _NO_WORK
) -> HostPlan:
    """Move these changes and this work into an earlier part."""
    old = whole.work
    rest = Work(
        [each for each in old.files if each not in work.files],
        [each for each in old.authority_files if each not in work.authority_files],
        {leaf: why for leaf, why in old.leaves.items() if leaf not in work.leaves},
        {each: digest for each, digest in old.inputs.items() if each not in work.inputs},
        [each for each in old.obsolete if each not in work.obsolete],
        "" if work.kubelet else old.kubelet,
    )
    early = {**found, "node": node_config.differences(context, work)}
    if not any(early.values()):
        return whole
    later = {
        concern: [each for each in listed if each not in early.get(concern, ())]
        for concern, listed in whole.changes.items()
    }
    part = replace(whole, changes=early, work=work, parts={}, restart_later=tuple(rest.inputs) if early["node"] else ())
    return replace(whole, changes=later, work=rest, parts={**whole.parts, name: part})


def certificates_first(whole: HostPlan, context: NodeContext) -> HostPlan:
    """etcd has no quorum until most masters have new certificates and a running kubelet, so all get those at once."""
    kubelet = {name: digest for name, digest in whole.work.inputs.items() if name == "kubelet"}
    return split(whole, context, "certificates", {}, replace(whole.work, inputs=kubelet))
