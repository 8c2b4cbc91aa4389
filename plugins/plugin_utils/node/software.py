"""The binaries, images and services that a host lacks."""

from collections.abc import Callable

from ...module_utils.shared import layout
from ..artifacts import catalog
from ..artifacts.catalog import Artifact, Image
from ..base import changes
from ..base.changes import Change
from ..base.files import Service
from ..base.problems import some
from ..kubeadm import profiles
from . import firewall, kubelet, node_binaries, registry, routed, timers
from .balancers import balancer, ipvs
from .context import NodeContext
from .runtimes import runtime

SERVICES: dict[str, Callable[[NodeContext], Service | None]] = {
    "firewall": firewall.service,
    "runtime": runtime.service,
    "balancer": balancer.service,
    "ipvs": ipvs.service,
    "network": routed.service,
    "kubelet": kubelet.service,
    "registry": registry.service,
    "backup_timer": timers.backup,
    "renew_timer": timers.renewal,
}
OF_ETCD_HOSTS = ("firewall", "runtime", "renew_timer")


def services(context: NodeContext) -> dict[str, Service]:
    concerns = SERVICES if context.node.is_node else OF_ETCD_HOSTS
    return {concern: service for concern in concerns if (service := SERVICES[concern](context))}


def missing_images(context: NodeContext) -> list[Image]:
    present = context.state.images.get(context.settings.runtime) or ()
    return [image for image in context.images if image.reference not in present]


def archives(context: NodeContext) -> list[Artifact]:
    own = [context.cluster.artifacts.archive(image, context.state.arch) for image in missing_images(context)]
    served = [file for files in registry.missing(context).values() for file in files]
    return list(dict.fromkeys([*filter(None, own), *served]))


def to_send(context: NodeContext) -> list[Artifact]:
    return [*node_binaries.missing(context), *archives(context)]


def missing_roots(context: NodeContext) -> dict[str, str]:
    """The folder for each image that runs as a service."""
    images = [
        image for image in context.images if image.name in ("haproxy", "registry", *["etcd"] * context.runs_own_member)
    ]
    roots = {image.reference: context.root_of(image.name) for image in images}
    return {reference: root for reference, root in roots.items() if root not in context.state.roots}


def differences(context: NodeContext, new_certificates: bool = False) -> dict[str, list[Change]]:
    binaries = node_binaries.missing(context)
    renewed = {catalog.BINARIES[binary.name].unit for binary in binaries}
    renewed |= {layout.REGISTRY_UNIT} if new_certificates else set()
    planned = {
        "programs": [Change("install", str(binary)) for binary in binaries],
        "images": [Change("add image", image.reference) for image in missing_images(context)]
        + ([] if context.kubeadm_images else [Change("add image", "each that kubeadm lists")])
        + [Change("serve", reference) for reference in registry.missing(context)]
        + [Change("unpack", reference) for reference in missing_roots(context)],
    }
    if profiles.is_cis(context.settings) and (context.state.loose_files or not context.state.is_restricted):
        reason = f"of {some(context.state.loose_files)}" * bool(context.state.loose_files)
        planned["permissions"] = [Change("restrict", "the files' permissions", reason=reason)]
    elif context.state.is_restricted and not profiles.is_cis(context.settings):
        planned["permissions"] = [Change("stop restricting", "the files' permissions")]
    for concern, service in services(context).items():
        is_kept = context.state.keeps_unit(service.unit)
        planned[concern] = (
            [] if is_kept else changes.of_service(service, context.state, new_binary=service.unit in renewed)
        )
    return planned
