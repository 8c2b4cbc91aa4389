"""One stage of a rotation on each host. Only a stage that a run resumes can be held against what the hosts show."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...module_utils.shared import layout
from ...module_utils.shared.operations.rotation import CA, ENCRYPTION_KEY, FINISH, SERVICE_ACCOUNT_KEY, SIGN, TRUST
from ...module_utils.shared.state import Rotation
from ..base import changes
from ..base.changes import Change
from ..node import etcd_service, node_config
from ..node.context import NodeContext
from ..pki import rotation_record
from .host_plan import NO_WORK, HostPlan, Waiver


@dataclass(frozen=True)
class Rollout:
    stage: str
    before: str | None
    # The record, where the hosts can be held against it.
    seen: Rotation | None
    is_recovery: bool

    @property
    def is_closed(self) -> bool:
        return bool(self.seen and self.seen["progress"]["done"] and self.before == self.stage)


def _stale_files(context: NodeContext, rollout: Rollout, names: Iterable[str]) -> list[str]:
    if rollout.seen is None:
        due = rotation_record.changed(context.settings.rotate, context.settings, rollout.stage, rollout.before)
        return [name for name in due if name in names]
    held = context.state.authorities
    wanted = rollout.seen["digests"][rollout.stage]
    return [name for name in names if name in wanted and held.get(name) != wanted[name]]


def _of_node(context: NodeContext, rollout: Rollout) -> node_config.Work:
    kinds = context.settings.rotate
    state = context.state
    whole = node_config.renewal(context)
    is_master = context.node.master
    of_worker = [layout.CA] if CA in kinds else []
    stale = _stale_files(context, rollout, layout.SHARED_FILES if is_master else of_worker)
    # A kubelet that starts gives its pods new tokens.
    renews_tokens = SERVICE_ACCOUNT_KEY in kinds and rollout.stage != TRUST and (is_master or rollout.stage == SIGN)
    names = [*node_config.api_server_restart(whole.inputs), *(["kubelet"] if renews_tokens else [])]
    inputs = {name: digest for name, digest in whole.inputs.items() if CA in kinds or name in names}
    is_owed = renews_tokens and not (is_master or rollout.is_closed)
    if not (stale or is_owed or (rollout.seen and set(inputs) - set(state.components)) or rollout.seen is None):
        return NO_WORK
    files = [*whole.files] if "kubelet" in inputs else []
    lacks_record = is_master and not state.rotation and context.node.host != context.cluster.ca_holder
    if lacks_record and rollout.stage != FINISH and (rollout.seen is not None or rollout.before is None):
        stale.append(layout.ROTATION)
    if CA not in kinds:
        return node_config.Work(files, stale, {}, inputs, [])
    temporary = rotation_record.while_both_are_trusted(kinds, rollout.stage)
    had = state.authorities if rollout.seen else rotation_record.while_both_are_trusted(kinds, rollout.before or FINISH)
    dropped = (name for name in (layout.SIGNER, layout.CROSS_SIGNED) if name in had and name not in temporary)
    gone = [f"{layout.KUBERNETES_DIR}/{name}" for name in dropped]
    if is_master and temporary and (rollout.seen or rollout.before is None):
        files += changes.stale([node_config.SIGNER_PATCH], state)
    elif not temporary and (layout.SIGNER_PATCH in state.owned if rollout.seen else rollout.before):
        gone.append(layout.SIGNER_PATCH)
    # As trust begins, the signer stays, and only the kubeconfigs must name both CAs.
    has_signed = rollout.seen and rollout.seen["progress"]["signed"]
    is_same_signer = rollout.stage == TRUST and not has_signed and not any(name.endswith(".key") for name in stale)
    why = f"of the stage {rollout.stage}"
    leaves = {leaf: f"it is {why}" for leaf in node_config.leaves(context) if leaf.server or not is_same_signer}
    units = tuple(leaf.unit for leaf in leaves if leaf.unit)
    return node_config.Work(files, stale, leaves, inputs, gone if is_master else [], f"it is {why}", units)


def _of_member(context: NodeContext, rollout: Rollout) -> node_config.Work:
    """For a service. It takes its turn before the masters, whose own turn then finds etcd's CA written."""
    stale = _stale_files(context, rollout, [layout.ETCD_CA])
    is_owed = context.state.unit(layout.ETCD_UNIT).owed
    if not (context.node.has_member and CA in context.settings.rotate and (stale or (rollout.seen and is_owed))):
        return NO_WORK
    leaves = dict.fromkeys(etcd_service.leaves(context), f"it is of the stage {rollout.stage}")
    return node_config.Work([], stale, leaves, {}, [], units=(layout.ETCD_UNIT,))


def shares(context: NodeContext, rollout: Rollout) -> tuple[HostPlan, HostPlan]:
    """Return the plan of the host's etcd service, and that of its node."""
    of_member = _of_member(context, rollout)
    of_node = _of_node(context, rollout) if context.node.is_node else NO_WORK
    files = [name for name in of_node.authority_files if name not in of_member.authority_files]
    of_node = replace(of_node, authority_files=files)
    waiver = Waiver.EXPIRED_CERTIFICATES if rollout.is_recovery else None

    def share(concern: str, work: node_config.Work) -> HostPlan:
        changes = {concern: node_config.differences(context, work)}
        work = replace(work, rotation_stage=rollout.stage)
        return HostPlan(context.node, context.state, "update", changes, work, waiver=waiver)

    return share("member", of_member), share("node", of_node)


def closing(context: NodeContext, rollout: Rollout) -> list[Change]:
    """What follows in the cluster once every host has the stage's files."""
    kinds = set(context.settings.rotate)
    signs = rollout.stage == SIGN
    drops_encryption_key = rollout.stage == FINISH and ENCRYPTION_KEY in kinds
    due = {
        Change("publish", "the CAs"): CA in kinds,
        Change("rewrite", "the Secrets"): signs and ENCRYPTION_KEY in kinds,
        Change("reissue", "the tokens in Secrets"): signs and SERVICE_ACCOUNT_KEY in kinds,
        Change("restart", "the system's pods"): rollout.is_recovery or (signs and kinds != {ENCRYPTION_KEY}),
        Change("compact", "etcd"): drops_encryption_key and not context.settings.etcd_endpoints,
    }
    return [change for change, is_due in due.items() if is_due and not rollout.is_closed]
