"""One stage of a rotation on each host. Only a stage that a run resumes can be held against what the hosts show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ...module_utils.shared import layout
from ...module_utils.shared.operations.rotation import CA, ENCRYPTION_KEY, FINISH, SERVICE_ACCOUNT_KEY, SIGN, TRUST
from ...module_utils.shared.state import Rotation
from ..base import changes
from ..base.changes import Change
from ..model.observed import Observed
from ..model.stages import Stage
from ..node import etcd_service, node_config
from ..node.context import NodeContext
from ..node.node_config import Work
from ..pki import rotation_record
from . import etcd_hosts
from .host_plan import NO_WORK, HostPlan
from .plan import Plan


@dataclass(frozen=True)
class Step:
    stage: str
    before: str | None
    # The record, where the hosts can be held against it.
    seen: Rotation | None
    is_recovery: bool

    @property
    def is_closed(self) -> bool:
        return bool(self.seen and self.seen["progress"]["done"] and self.before == self.stage)


def _stale_files(context: NodeContext, step: Step, names: Iterable[str]) -> list[str]:
    if step.seen is None:
        due = rotation_record.changed(context.settings.rotate, context.settings, step.stage, step.before)
        return [name for name in due if name in names]
    held, wanted = context.state.authorities, step.seen["digests"][step.stage]
    return [name for name in names if name in wanted and held.get(name) != wanted[name]]


def _of_node(context: NodeContext, step: Step) -> Work:
    kinds, state, whole = context.settings.rotate, context.state, node_config.renewal(context)
    stale = _stale_files(context, step, layout.SHARED_FILES if context.node.master else [layout.CA] * (CA in kinds))
    # A kubelet that starts gives its pods new tokens.
    renews_tokens = SERVICE_ACCOUNT_KEY in kinds and step.stage != TRUST and (context.node.master or step.stage == SIGN)
    names = [*node_config.api_server_restart(whole.inputs), *["kubelet"] * renews_tokens]
    inputs = {name: digest for name, digest in whole.inputs.items() if CA in kinds or name in names}
    is_owed = renews_tokens and not (context.node.master or step.is_closed)
    if not (stale or is_owed or (step.seen and set(inputs) - set(state.components)) or step.seen is None):
        return NO_WORK
    files = [*whole.files] if "kubelet" in inputs else []
    if (
        context.node.master
        and step.stage != FINISH
        and not state.rotation
        and context.node.host != context.cluster.ca_holder
    ):
        stale += [layout.ROTATION] * (step.seen is not None or step.before is None)
    if CA not in kinds:
        return Work(files, stale, {}, inputs, [])
    temporary = rotation_record.while_both_are_trusted(kinds, step.stage)
    had = state.authorities if step.seen else rotation_record.while_both_are_trusted(kinds, step.before or FINISH)
    gone = [
        f"{layout.KUBERNETES_DIR}/{name}"
        for name in (layout.SIGNER, layout.CROSS_SIGNED)
        if name in had and name not in temporary
    ]
    if context.node.master and temporary and (step.seen or step.before is None):
        files += changes.stale([node_config.SIGNER_PATCH], state)
    elif not temporary and (layout.SIGNER_PATCH in state.owned if step.seen else step.before):
        gone.append(layout.SIGNER_PATCH)
    # As trust begins, the signer stays, and only the kubeconfigs must name both CAs.
    is_same_signer = (
        step.stage == TRUST
        and not any(name.endswith(".key") for name in stale)
        and not (step.seen and step.seen["progress"]["signed"])
    )
    why = f"of the stage {step.stage}"
    leaves = {leaf: f"it is {why}" for leaf in node_config.leaves(context) if leaf.server or not is_same_signer}
    units = tuple(leaf.unit for leaf in leaves if leaf.unit)
    return Work(files, stale, leaves, inputs, gone * context.node.master, f"it is {why}", units)


def _of_member(context: NodeContext, step: Step) -> Work:
    """For a service. It takes its turn before the masters, whose own turn then finds etcd's CA written."""
    stale, is_owed = _stale_files(context, step, [layout.ETCD_CA]), context.state.unit(layout.ETCD_UNIT).owed
    if not (context.node.has_member and CA in context.settings.rotate and (stale or (step.seen and is_owed))):
        return NO_WORK
    leaves = dict.fromkeys(etcd_service.leaves(context), f"it is of the stage {step.stage}")
    return Work([], stale, leaves, {}, [], units=(layout.ETCD_UNIT,))


def _of_host(context: NodeContext, step: Step) -> HostPlan:
    work, of_member = _of_node(context, step) if context.node.is_node else NO_WORK, _of_member(context, step)
    work = replace(
        work, authority_files=[name for name in work.authority_files if name not in of_member.authority_files]
    )
    planned = node_config.differences(context, work)
    whole = HostPlan(
        context.node,
        context.state,
        "update" if planned else "keep",
        {"node": planned},
        work,
        skips_gate=step.is_recovery,
    )
    part = replace(whole, changes={"member": node_config.differences(context, of_member)}, work=of_member)
    return etcd_hosts.with_member(whole, part)


def _closing(context: NodeContext, step: Step) -> list[Change]:
    kinds, stage = context.settings.rotate, step.stage
    due = {
        Change("publish", "the CAs"): CA in kinds,
        Change("rewrite", "the Secrets"): stage == SIGN and ENCRYPTION_KEY in kinds,
        Change("reissue", "the tokens in Secrets"): stage == SIGN and SERVICE_ACCOUNT_KEY in kinds,
        Change("restart", "the system's pods"): step.is_recovery or (stage == SIGN and set(kinds) != {ENCRYPTION_KEY}),
        Change("compact", "etcd"): stage == FINISH and ENCRYPTION_KEY in kinds and not context.settings.etcd_endpoints,
    }
    return [change for change, is_due in due.items() if is_due and not step.is_closed]


def make(observed: Observed, contexts: Mapping[str, NodeContext], step: Step) -> Plan:
    hosts = {host: _of_host(context, step) for host, context in contexts.items()}
    leader = contexts[observed.joined_masters[0]]
    changing = [host for host, own in hosts.items() if own.changes["node"]]
    # A master that an interrupted run left half changed is finished before another is touched.
    masters = sorted(
        (host for host in changing if hosts[host].node.master),
        key=lambda host: (hosts[host].state.cluster is not None, len(hosts[host].state.components)),
    )
    members = [host for host, own in hosts.items() if etcd_hosts.PART in own.parts]
    stages = {
        Stage.ETCD_HOSTS: sorted(members, key=lambda host: bool(hosts[host].state.etcd.get("has_leader"))),
        Stage.EXPIRED_MASTERS: masters * step.is_recovery,
        Stage.CHANGING_MASTERS: masters * (not step.is_recovery),
        Stage.CHANGING_WORKERS: [host for host in changing if host not in masters],
    }
    cluster = replace(leader.cluster, rotation_stage=step.stage)
    return Plan([], cluster=cluster, hosts=hosts, stages=stages, cluster_changes={"close": _closing(leader, step)})
