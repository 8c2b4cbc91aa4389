"""Each file on a host has one writer. Two would undo each other in every run."""

from collections.abc import Iterable
from dataclasses import replace

from ....module_utils.shared import layout
from ...node import etcd_service, node_binaries, node_config, software, system
from ...node.context import NodeContext
from ...settings import node_kinds

_WAYS_OUT = {layout.AUDIT_POLICY: "Give its content in slipway_audit_policy."}
# Slipway edits lines of these.
_SHARED_WITH_HOST = ("/etc/hosts", "/etc/fstab")


def _slipways(context: NodeContext) -> list[str]:
    context = replace(context, settings=replace(context.settings, master_files={}))
    services = [*software.services(context).values()]
    services += [etcd_service.service(context)] if context.node.has_member else []
    files = [*system.wanted(context).files, *node_config.files(context)]
    files += [file for service in services for file in service.files]
    return [
        *(file.path for file in files),
        *(f"{layout.KUBERNETES_DIR}/{name}" for leaf in node_config.leaves(context) for name in leaf.files),
        *(f"{layout.BIN_DIR}/{name}" for name in node_binaries.names(context)),
        *_SHARED_WITH_HOST,
    ]


def complaints(context: NodeContext) -> Iterable[str]:
    given = list(context.settings.master_files) if context.node.master else []
    taken = _slipways(context) if given else []
    for index, path in enumerate(given):
        if own := next((own for own in taken if node_kinds.overlap(own, path)), None):
            clash = "which Slipway writes" if own == path else f"and Slipway writes {own}"
            yield f"slipway_master_files has the path {path}, {clash}. {_WAYS_OUT.get(own, 'Choose another.')}"
        elif other := next((other for other in given[:index] if node_kinds.overlap(other, path)), None):
            yield f"slipway_master_files has {other} and {path}, and a file cannot be a directory. Rename one."
