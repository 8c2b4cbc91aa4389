"""Which binaries a node gets, where, and when."""

from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.version import Version
from ..artifacts import catalog
from ..model.scope import Scope
from .context import NodeContext


def names(context: NodeContext) -> list[str]:
    if not context.node.is_node:
        # kubeadm names etcd's image, and the runtime unpacks it.
        return ["kubeadm", *context.runtime.binaries]
    usual = catalog.binary_names(context.node.master, [context.settings.runtime])
    usual += context.cluster.artifacts.tools(context.settings) if context.node.master else []
    # An adopted node's plugins belong to the user's network.
    has_own_plugins = context.state.adopted and context.cluster.artifacts.cni == "none"
    return [name for name in usual if not (has_own_plugins and name == "cni-plugins")]


def placement(context: NodeContext, name: str) -> catalog.Binary:
    """The host's own containerd may look for CNI plugins in its distribution's folder."""
    folders = context.host_runtime.get("cni_bin_dirs", []) if name == "cni-plugins" else []
    elsewhere = folders and layout.CNI_BIN_DIR not in folders
    return replace(catalog.BINARIES[name], folder=folders[0]) if elsewhere else catalog.BINARIES[name]


def missing(context: NodeContext) -> list[catalog.Artifact]:

    def is_due(binary: catalog.Artifact) -> bool:
        installed = context.state.binaries.get(binary.name)
        if installed in (None, binary.version) or not context.state.joined:
            return installed != binary.version
        if binary.name.startswith("kube"):
            return bool(context.cluster.new_version)
        # A node keeps a newer runtime than the artifacts have, unless that very version is asked for.
        is_pinned = binary.name in context.settings.program_versions
        is_wanted = is_pinned or Version.of(binary.version) > Version.of(str(installed))
        return Scope.OTHER_VERSIONS in context.cluster.scope and is_wanted

    offered = (context.cluster.artifacts.binary(name, context.state.arch) for name in names(context))
    return list(filter(is_due, filter(None, offered)))


def version_after(context: NodeContext, name: str) -> str:
    """The version of a binary once this run has installed what is due."""
    return next((file.version for file in missing(context) if file.name == name), context.state.binaries.get(name, ""))
