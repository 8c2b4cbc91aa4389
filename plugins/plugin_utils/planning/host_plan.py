"""What changes on one host, and how that is shared out where the host takes more than one turn."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from typing import Any, Literal

from ...module_utils.shared import calls, layout
from ...module_utils.shared.state import Changing, HostState
from ..base.changes import Change
from ..model.identity import Node
from ..model.scope import Scope
from ..node import node_config, software, system
from ..node.context import NodeContext
from . import fixed_settings

Verb = Literal["init", "join", "update", "upgrade", "restore", "maintain", "keep"]
MemberStep = Literal["init", "join", "replace", "update", "restore"]
NO_WORK = node_config.Work([], [], {}, {}, [])


class Waiver(Enum):
    """The only reasons for which a master's turn goes without the gate. docs/operate/safety.md explains each."""

    # The control plane is stopped on purpose, all at once.
    RESTORE = auto()
    # The cluster does not serve until most masters have changed, so the gate would never open.
    EXPIRED_CERTIFICATES = auto()
    ETCD_IS_FULL = auto()
    # What restarts serves nobody: a member that has yet to join, or a balancer that no client uses.
    NOT_IN_SERVICE = auto()
    # No component stops, and kube-vip must leave all masters at once.
    KUBE_VIP = auto()
    # etcd has no quorum until most members run at their new addresses.
    MOVED_TOGETHER = auto()


@dataclass(frozen=True)
class HostPlan:
    node: Node
    state: HostState
    verb: Verb
    # By concern. Each step makes the changes of some concerns.
    changes: Mapping[str, list[Change]]
    work: node_config.Work = NO_WORK
    probes: list[calls.Probe] = field(default_factory=list)
    # For a master that gets a new member of etcd: the blank or damaged ones that come after it.
    blank_masters: tuple[str, ...] = ()
    # The components whose restart this turn leaves to a later one.
    restart_later: tuple[str, ...] = ()
    drops_checkpoints: bool = False
    waiver: Waiver | None = None
    # What happens to the host's etcd service, in the turn that is about that.
    member_step: MemberStep = "update"
    # What the host's record of the settings notes as under way.
    changing: Changing = field(default_factory=Changing)
    # Whatever else an operation's own steps must know of this host.
    details: Any = None

    @property
    def all_changes(self) -> list[Change]:
        return [change for listed in self.changes.values() for change in listed]

    def only(self, concerns: Collection[str]) -> HostPlan:
        return replace(self, changes={name: listed for name, listed in self.changes.items() if name in concerns})

    def without(self, concerns: Collection[str]) -> HostPlan:
        return replace(self, changes={**self.changes, **{name: [] for name in concerns}})

    @property
    def rolls(self) -> bool:
        """Whether a node changes in a rollout, and not beside all others. The registry needs its certificate first."""
        in_turn = self.restarts or self.changes.get("node") or self.changes.get("registry") or self.state.moving
        return self.verb == "update" and bool(in_turn)

    @property
    def joins_as(self) -> str | None:
        """As `kubeadm_config` names the roles."""
        return {"init": "master0", "join": "master" if self.node.master else "node"}.get(self.verb)

    @property
    def restarts(self) -> list[str]:
        started = [change.subject for change in self.all_changes if change.verb in ("start", "restart")]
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
        verb = "init" if context.cluster.is_new_cluster and context.node.host == context.cluster.leader else "join"
        changes["node"].append(Change(verb, "the cluster"))
    return HostPlan(context.node, state, verb, changes, work)


def split(
    whole: HostPlan, context: NodeContext, changes: Mapping[str, list[Change]], work: node_config.Work = NO_WORK
) -> tuple[HostPlan, HostPlan]:
    """Return the plan of an earlier turn, with these changes and this work, and the plan of what is left."""
    old = whole.work
    rest = node_config.Work(
        [file for file in old.files if file not in work.files],
        [ca_file for ca_file in old.authority_files if ca_file not in work.authority_files],
        {leaf: why for leaf, why in old.leaves.items() if leaf not in work.leaves},
        {unit: digest for unit, digest in old.inputs.items() if unit not in work.inputs},
        [path for path in old.obsolete if path not in work.obsolete],
        "" if work.kubelet else old.kubelet,
    )
    early = {**changes, "node": node_config.differences(context, work)}
    later = {
        concern: [change for change in listed if change not in early.get(concern, ())]
        for concern, listed in whole.changes.items()
    }
    first = replace(whole, changes=early, work=work, restart_later=tuple(rest.inputs) if early["node"] else ())
    if not first.all_changes:
        return first, whole
    return first, replace(whole, changes=later, work=rest)


def balancer_first(whole: HostPlan, context: NodeContext) -> tuple[HostPlan, HostPlan]:
    """Every node must have its way to the new endpoint before any client is sent there."""
    early = {name: whole.changes.get(name, []) for name in ("system", "runtime", "images", "balancer", "ipvs")}
    if context.runtime.unit in whole.restarts:
        del early["runtime"]
    first, rest = split(whole, context, early)
    return replace(first, waiver=Waiver.NOT_IN_SERVICE), rest


def certificates_first(whole: HostPlan, context: NodeContext) -> tuple[HostPlan, HostPlan]:
    """etcd has no quorum until most masters have new certificates and a running kubelet, so all get those at once."""
    kubelet = {name: digest for name, digest in whole.work.inputs.items() if name == "kubelet"}
    first, rest = split(whole, context, {}, replace(whole.work, inputs=kubelet))
    if context.state.cluster is None:
        rest = replace(rest, waiver=Waiver.EXPIRED_CERTIFICATES)
    # A kubelet's restart leaves the static pods running.
    return replace(first, waiver=Waiver.EXPIRED_CERTIFICATES), rest
