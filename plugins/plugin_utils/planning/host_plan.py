"""One host's share of a plan, and its parts where the host takes more than one turn."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from ...module_utils.shared import layout
from ...module_utils.shared.calls import Probe
from ...module_utils.shared.state import Changing, HostState
from ..base.changes import Change
from ..model.identity import Node
from ..model.scope import Scope
from ..node import node_config, software, system
from ..node.context import NodeContext
from ..node.node_config import Work
from . import fixed_settings
from .grounds.turns import Ground

Verb = Literal["found", "join", "update", "upgrade", "restore", "maintain", "keep"]
MemberStep = Literal["found", "join", "replace", "update", "restore"]
NO_WORK = Work([], [], {}, {}, [])


@dataclass(frozen=True)
class HostPlan:
    node: Node
    state: HostState
    verb: Verb
    # By concern, which is also by task.
    changes: Mapping[str, list[Change]]
    work: Work
    probes: list[Probe] = field(default_factory=list)
    # For a master that gets a new member of etcd: the blank or damaged ones that come after it.
    blank_masters: tuple[str, ...] = ()
    # What is done in earlier plays, by the name that those give in `plan_part`.
    parts: Mapping[str, HostPlan] = field(default_factory=dict)
    # For such a part: the components whose restart it leaves to a later one.
    restart_later: tuple[str, ...] = ()
    # The cluster does not serve, or is stopped on purpose, so the gate has nothing to protect and would not open.
    skips_gate: bool = False
    # For the part that is about its etcd service.
    member_step: MemberStep = "update"
    # What its record of the settings notes as under way.
    changing: Changing = field(default_factory=Changing)
    # What must have been proven before its components change.
    grounds: tuple[Ground, ...] = ()

    @property
    def is_behind_gate(self) -> bool:
        stops_member = self.state.has_member_service and layout.ETCD_UNIT in self.restarts
        return ((self.node.master and self.state.joined) or stops_member) and not self.skips_gate

    @property
    def all_changes(self) -> list[Change]:
        return [change for part in (*self.parts.values(), self) for step in part.changes.values() for change in step]

    @property
    def joins_as(self) -> str | None:
        """As `kubeadm_config` names the roles."""
        return {"found": "master0", "join": "master" if self.node.master else "node"}.get(self.verb)

    @property
    def restarts(self) -> list[str]:
        changes = [change for step in self.changes.values() for change in step]
        started = [change.subject for change in changes if change.verb in ("start", "restart")]
        # Nothing waits for these.
        unnoticed = (layout.BACKUP_TIMER, layout.RENEW_TIMER, layout.FIREWALL_UNIT)
        return [name for name in started if name not in unnoticed]


def make(context: NodeContext, now: datetime, *, restart: Collection[str], api_is_down: bool) -> HostPlan:
    state = context.state
    if Scope.SETTINGS not in context.cluster.scope:
        work = node_config.renewal(context)
        return HostPlan(context.node, state, "update", {"node": node_config.differences(context, work)}, work)
    work = node_config.work(context, now, restart=restart, api_is_down=api_is_down)
    changes = {
        "system": system.differences(system.wanted(context), state),
        **software.differences(context, new_certificates=any(leaf.unit for leaf in work.leaves)),
        "node": node_config.differences(context, work),
    }
    if fixed_settings.newly_chosen(state, context.settings, context.cluster.artifacts):
        changes["settings"] = [Change("record", "the settings")]
    if "kubelet" in work.inputs:
        # kubeadm restarts it later. Until then it may lack a valid certificate, or the flags of its new version.
        changes["kubelet"] = [change for change in changes["kubelet"] if change.verb not in ("start", "restart")]
    verb: Verb = "update" if any(changes.values()) else "keep"
    if not state.joined:
        verb = "found" if context.cluster.is_new_cluster and context.node.host == context.cluster.leader else "join"
        changes["node"].append(Change(verb, "the cluster"))
    return HostPlan(context.node, state, verb, changes, work)


def split(
    whole: HostPlan, context: NodeContext, name: str, changes: Mapping[str, list[Change]], work: Work = NO_WORK
) -> HostPlan:
    """Move these changes and this work into an earlier part."""
    old = whole.work
    rest = Work(
        [file for file in old.files if file not in work.files],
        [ca_file for ca_file in old.authority_files if ca_file not in work.authority_files],
        {leaf: why for leaf, why in old.leaves.items() if leaf not in work.leaves},
        {unit: digest for unit, digest in old.inputs.items() if unit not in work.inputs},
        [path for path in old.obsolete if path not in work.obsolete],
        "" if work.kubelet else old.kubelet,
    )
    early = {**changes, "node": node_config.differences(context, work)}
    if not any(early.values()):
        return whole
    later = {
        concern: [change for change in listed if change not in early.get(concern, ())]
        for concern, listed in whole.changes.items()
    }
    part = replace(whole, changes=early, work=work, parts={}, restart_later=tuple(rest.inputs) if early["node"] else ())
    return replace(whole, changes=later, work=rest, parts={**whole.parts, name: part})


def balancer_first(whole: HostPlan, context: NodeContext) -> HostPlan:
    """Every node must have its way to the new endpoint before any client is sent there. Nothing relies on it yet."""
    early = {name: whole.changes.get(name, []) for name in ("system", "runtime", "images", "balancer", "ipvs")}
    if context.runtime.unit in whole.restarts:
        del early["runtime"]
    rest = split(whole, context, "balancer", early)
    parts = {name: replace(part, skips_gate=True) if name == "balancer" else part for name, part in rest.parts.items()}
    return replace(rest, parts=parts)


def certificates_first(whole: HostPlan, context: NodeContext) -> HostPlan:
    """etcd has no quorum until most masters have new certificates and a running kubelet, so all get those at once."""
    kubelet = {name: digest for name, digest in whole.work.inputs.items() if name == "kubelet"}
    rest = split(whole, context, "certificates", {}, replace(whole.work, inputs=kubelet))
    # A kubelet's restart leaves the static pods running.
    parts = {name: replace(part, skips_gate=True) for name, part in rest.parts.items()}
    return replace(rest, parts=parts, skips_gate=context.state.cluster is None)
