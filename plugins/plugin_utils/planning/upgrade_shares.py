"""One release of an upgrade, shared out: each node's images, then its control plane, and last its kubelet."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from ...module_utils.shared import layout
from ..base.changes import Change
from ..model.observed import Observed
from ..node import node_config
from ..node.context import NodeContext
from ..settings.table import Settings
from . import draining, fixed_settings, host_plan
from .host_plan import HostPlan

_CONTROL_BINARIES = ("kubeadm ", "kubectl ")


class Shares(NamedTuple):
    """One node's turns."""

    images: HostPlan
    control_plane: HostPlan
    kubelet: HostPlan


def has_hooks(settings: Settings) -> bool:
    return bool(settings.upgrade_before_node or settings.upgrade_after_node)


def drains(observed: Observed) -> bool:
    return observed.spec.common.upgrade_drain and draining.is_possible(observed)


def is_half_done(observed: Observed, host: str) -> bool:
    return bool(observed.states[host].upgrading) or draining.is_cordoned(observed, observed.nodes[host].name)


def leaving_alone(components: Collection[str], whole: HostPlan, context: NodeContext) -> HostPlan:
    inputs = {name: digest for name, digest in whole.work.inputs.items() if name not in components}
    return _with_work(whole, context, replace(whole.work, inputs=inputs))


def in_passing(whole: HostPlan, context: NodeContext) -> HostPlan:
    """What a master needs to run a release for a minute. Its certificates and its kubectl wait for a later one."""
    kubeadm = [change for change in whole.changes["programs"] if change.subject.startswith("kubeadm ")]
    least = replace(whole, changes={**whole.changes, "programs": kubeadm})
    return _with_work(least, context, replace(whole.work, leaves={}))


def _with_work(whole: HostPlan, context: NodeContext, work: node_config.Work) -> HostPlan:
    return replace(whole, work=work, changes={**whole.changes, "node": node_config.differences(context, work)})


def split(whole: HostPlan, context: NodeContext, observed: Observed, kubelet_minor: int) -> Shares:
    """`kubelet_minor` is the one that the node has before this release."""
    images, rest = host_plan.split(whole, context, {"images": whole.changes["images"]})
    control_plane = whole.only(())
    if context.node.master:
        binaries = [change for change in whole.changes["programs"] if change.subject.startswith(_CONTROL_BINARIES)]
        pods = {pod: digest for pod, digest in whole.work.inputs.items() if pod in layout.STATIC_PODS}
        files = [file for file in whole.work.files if not file.path.startswith(layout.UNIT_DIR)]
        work = replace(whole.work, files=files, inputs=pods, kubelet="")
        control_plane, rest = host_plan.split(rest, context, {"programs": binaries}, work)

    record = context.state.record
    fixed = fixed_settings.of(context.settings, context.cluster.artifacts)
    is_behind = record and any(record.fixed[key] != fixed[key] for key in ("version", "etcd_version"))
    is_due = bool(whole.verb != "keep" or is_behind or is_half_done(observed, context.node.host))
    replaced = {change.subject.split()[0] for change in rest.changes["programs"]}
    disturbs_pods = replaced & {"kubelet", "containerd", "cri-o"} or (is_due and has_hooks(context.settings))
    # A kubelet reads the checkpoints of its own minor version and of the one before. With others it may not start.
    step = context.cluster.artifacts.version.minor - kubelet_minor
    drops_checkpoints = drains(observed) and step not in (0, 1) and "kubelet" in rest.work.inputs
    if drops_checkpoints:
        node_changes = [*rest.changes["node"], Change("remove", layout.KUBELET_CHECKPOINTS_NAME)]
        rest = replace(rest, changes={**rest.changes, "node": node_changes}, drops_checkpoints=True)
    is_drained = drains(observed) and bool(disturbs_pods or drops_checkpoints)
    changes = {**rest.changes, **draining.changes(observed, context.node.name, drains=is_drained)}
    if is_due:
        changes["record"] = [Change("record", f"version {fixed['version']}")]
    return Shares(images, control_plane, replace(rest, verb="upgrade" if is_due else "keep", changes=changes))
