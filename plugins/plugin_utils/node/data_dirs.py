"""Data on other disks. Each folder is mounted at the usual place, where kubeadm and CSI drivers expect it."""

from collections.abc import Iterable
from itertools import combinations

from ...module_utils.shared import layout
from ..settings import node_kinds
from .context import NodeContext


def _given(context: NodeContext) -> dict[str, str]:
    """The folders that this host has a use for, by the name of their setting."""
    settings = context.settings
    unused = {"kubelet_dir": not context.node.is_node, "etcd_dir": not context.has_etcd}
    return {name: path for name in layout.DATA_DIRS if (path := getattr(settings, name)) and not unused.get(name)}


def wanted(context: NodeContext) -> dict[str, str]:
    """The folders to mount, by the usual place of their data."""
    return {layout.DATA_DIRS[name]: path for name, path in _given(context).items() if path != layout.DATA_DIRS[name]}


def new(context: NodeContext) -> dict[str, str]:
    return {usual: path for usual, path in wanted(context).items() if usual not in context.state.data_dirs}


def required(context: NodeContext, *names: str) -> dict[str, str]:
    """The entry of a unit's file that makes it wait for the folders of these settings."""
    places = [layout.DATA_DIRS[name] for name in _given(context) if name in names]
    return {"RequiresMountsFor": " ".join(places)} if places else {}


def complaints(context: NodeContext) -> Iterable[str]:
    state = context.state
    paths = wanted(context)
    for (one, path), (other, inner) in combinations(_given(context).items(), 2):
        if node_kinds.overlap(path, inner):
            yield f"slipway_{one} {path} and slipway_{other} {inner} overlap. Give each a directory of its own."
    in_use = {*state.data_dirs, *state.traces}
    in_use |= {layout.KUBELET_DIR} if layout.KUBELET_CONF in state.traces else set()
    in_use |= {layout.CONTAINERD_DATA} if state.containerd_data else set()
    for name, usual in layout.DATA_DIRS.items():
        path = paths.get(usual, usual)
        held = state.data_dirs.get(usual, usual)
        if path != held and usual in in_use:
            yield (
                f"slipway_{name} is {path}, but its data is in {held}, and cannot move on a live host. Set it back;"
                " or take the host out with remove_node.yml, and add it again with site.yml. For the only master: back"
                " up, reset and restore."
            )
