"""Whether the bundle, or the pinned downloads, have every binary and image that a node needs."""

from collections.abc import Iterable

from ...artifacts.catalog import Image
from ...base.problems import Finding
from ...node import node_binaries
from ...node.context import NodeContext


def check(context: NodeContext) -> Iterable[Finding]:
    absent = context.cluster.artifacts.lacks(_binaries(context), _images(context), context.state.arch)
    if names := ", ".join(absent):
        yield Finding(context.node.host, _complaint(names, context))


def _binaries(context: NodeContext) -> list[str]:
    artifacts = context.cluster.artifacts
    needed = ["kubeadm"] if context.cluster.upgrade.passing else list(node_binaries.names(context))
    if not artifacts.is_of_hosts:
        return needed
    installed = set(context.state.binaries)
    if not artifacts.kubeadm_images:
        # Only a kubeadm of that very release has named its images.
        installed.discard("kubeadm")
    return [name for name in needed if name not in installed]


def _images(context: NodeContext) -> list[Image]:
    """What the host has needs no file where the settings cannot be expected to give one."""
    cluster = context.cluster
    held = context.state.images.get(context.settings.runtime) or ()
    if cluster.artifacts.is_of_hosts:
        return [image for image in context.images if image.reference not in held]
    fills_registry = context.settings.embedded_registry and not cluster.upgrade.passing
    needed = context.all_images if fills_registry else context.images
    return [image for image in needed if image.reference not in held or image.name not in ("trial", "cluster")]


def _complaint(absent: str, context: NodeContext) -> str:
    artifacts = context.cluster.artifacts
    upgrade = context.cluster.upgrade
    if artifacts.is_of_hosts and not upgrade.trial:
        return (
            f"it lacks {absent}, and needs Kubernetes {artifacts.version} while the upgrade pauses. Run with the"
            " settings of that release, or finish the upgrade."
        )
    has_several_bundles = context.settings.upgrade_via and upgrade.ends_trial
    bundle = f"The bundle of {artifacts.version}" if has_several_bundles else "slipway_bundle"
    return f"{bundle} lacks {absent} for {context.state.arch}. Build it again with this inventory's settings."
