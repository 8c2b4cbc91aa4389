"""The binaries, images and services that a host lacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import cast

from ...module_utils.shared import layout
from ...module_utils.shared.calls import ImagesStep, PrepareStep, SentBinary, SentImage
from ..artifacts import catalog
from ..artifacts.catalog import Artifact
from ..base import changes
from ..base.changes import Change
from ..base.files import NOTICE, File, Service, unit_file
from ..base.invariants import present
from ..base.problems import some
from ..kubeadm import profiles
from . import data_dirs, firewall, node_binaries, registry, routed, system, timers
from .balancers import api_address, balancer, ipvs
from .context import NodeContext
from .runtimes import runtime

OF_ETCD_HOSTS = ("firewall", "runtime", "renew_timer")
# Where the host finds each file: a path of its own, or another host's address.
Sources = Mapping[Artifact, str]


def _kubelet(context: NodeContext) -> Service:
    flags = (
        f"--bootstrap-kubeconfig={layout.BOOTSTRAP_CONF} --kubeconfig={layout.KUBELET_CONF}"
        f" --config={layout.KUBELET_CONFIG}"
    )
    engine = context.runtime.unit
    unit = unit_file(
        layout.KUBELET_UNIT,
        "The Kubernetes node agent",
        {
            "EnvironmentFile": f"-{layout.KUBELET_FLAGS}",
            # For swap that something unknown to Slipway turns on at boot.
            "ExecStartPre": ["-swapoff --all"] if context.settings.swap == "disable" else [],
            "ExecStart": f"{layout.BIN_DIR}/kubelet {flags} $KUBELET_KUBEADM_ARGS",
        },
        ConditionPathExists=layout.KUBELET_CONFIG,
        Wants=f"network-online.target {engine}",
        After=f"network-online.target {engine}",
        **data_dirs.required(context, "kubelet_dir", "etcd_dir"),
    )
    # A drop-in in /etc hides a package's of the same name.
    drop_ins = context.state.adopted["drop_ins"] if context.state.adopted else ()
    masks = (File(f"{unit.path}.d/{name}", NOTICE, needs="restart") for name in drop_ins)
    files = tuple(replace(file, mode=0o600) if profiles.is_cis(context.settings) else file for file in (unit, *masks))
    # Until the node has joined, starting it is kubeadm's job.
    return Service(layout.KUBELET_UNIT, files, layout.KUBELET_HEALTH, running=context.state.joined)


def files_to_take_over(context: NodeContext) -> list[File]:
    """An adopted unit is replaced in the step that restarts it, so that one rollback covers all its files."""
    return (
        changes.stale(_kubelet(context).files, context.state) if context.state.keeps_unit(layout.KUBELET_UNIT) else []
    )


def must_be_taken_over(context: NodeContext) -> bool:
    unit = context.state.unit(layout.KUBELET_UNIT)
    is_replaced = any(binary.name == "kubelet" for binary in node_binaries.missing(context))
    return context.state.keeps_unit(layout.KUBELET_UNIT) and bool(is_replaced or unit.owed or not unit.active)


SERVICES: dict[str, Callable[[NodeContext], Service | None]] = {
    "firewall": firewall.service,
    "runtime": runtime.service,
    "balancer": balancer.service,
    "ipvs": ipvs.service,
    "api_address": api_address.service,
    "network": routed.service,
    "kubelet": _kubelet,
    "registry": registry.service,
    "backup_timer": timers.backup,
    "renew_timer": timers.renewal,
}


def services(context: NodeContext) -> dict[str, Service]:
    concerns = SERVICES if context.node.is_node else OF_ETCD_HOSTS
    return {concern: service for concern in concerns if (service := SERVICES[concern](context))}


def missing_images(context: NodeContext) -> list[catalog.Image]:
    present = context.state.images.get(context.settings.runtime) or ()
    return [image for image in context.images if image.reference not in present]


def from_docker_hub(context: NodeContext) -> dict[catalog.Image, Artifact]:
    """Slipway's images that the host would pull there, each with the archive, yet to be made, that spares the pull."""

    def suits(image: catalog.Image) -> bool:
        # An archive would not keep an image's digest.
        has_plain_name = image.reference == image.upstream and "@" not in image.reference
        return image.reference.startswith("docker.io/") and image.name not in ("extra", "sandbox") and has_plain_name

    if context.cluster.artifacts.offline:
        return {}
    return {
        image: Artifact("image", image.name, context.state.arch or "", "", "", 0, reference=image.reference)
        for image in filter(suits, missing_images(context))
    }


def archives(context: NodeContext) -> list[catalog.Artifact]:
    own = [context.cluster.artifacts.archive(image, context.state.arch) for image in missing_images(context)]
    served = [file for files in registry.missing(context).values() for file in files]
    return list(dict.fromkeys([*filter(None, own), *served]))


def to_send(context: NodeContext) -> list[catalog.Artifact]:
    return [*node_binaries.missing(context), *archives(context)]


def missing_roots(context: NodeContext) -> dict[str, str]:
    """The folder for each image that runs as a service."""
    names = ("haproxy", "registry", "etcd") if context.runs_own_member else ("haproxy", "registry")
    roots = {image.reference: context.root_of(image.name) for image in context.images if image.name in names}
    return {reference: root for reference, root in roots.items() if root not in context.state.roots}


def differences(context: NodeContext, new_certificates: bool = False) -> dict[str, list[changes.Change]]:
    binaries = node_binaries.missing(context)
    renewed = {catalog.BINARIES[binary.name].unit for binary in binaries}
    renewed |= {layout.REGISTRY_UNIT} if new_certificates else set()
    planned = {
        "programs": [changes.Change("install", str(binary)) for binary in binaries],
        "images": [changes.Change("add image", image.reference) for image in missing_images(context)]
        + ([] if context.kubeadm_images else [changes.Change("add image", "each that kubeadm lists")])
        + [changes.Change("serve", reference) for reference in registry.missing(context)]
        + [changes.Change("unpack", reference) for reference in missing_roots(context)],
    }
    if profiles.is_cis(context.settings) and (context.state.loose_files or not context.state.is_restricted):
        reason = f"of {some(context.state.loose_files)}" if context.state.loose_files else ""
        planned["permissions"] = [changes.Change("restrict", "the files' permissions", reason=reason)]
    elif context.state.is_restricted and not profiles.is_cis(context.settings):
        planned["permissions"] = [changes.Change("stop restricting", "the files' permissions")]
    for concern, service in services(context).items():
        if context.state.keeps_unit(service.unit):
            planned[concern] = []
        else:
            planned[concern] = changes.of_service(service, context.state, new_binary=service.unit in renewed)
    return planned


def files_for(concern: str, context: NodeContext, planned: Sequence[Change]) -> list[Artifact]:
    if concern == "programs":
        return [file for file in node_binaries.missing(context) if str(file) in [change.subject for change in planned]]
    return archives(context) if concern == "images" else []


def prepare_step(concern: str, context: NodeContext, planned: Sequence[Change], sources: Sources) -> PrepareStep:
    if concern == "system":
        return system.step(system.wanted(context), context.settings)
    if concern == "programs":
        return _binaries(context, planned, sources)
    if concern == "images":
        return _images(context, sources)
    if concern == "permissions":
        return {"kind": "permissions", "restricted": profiles.is_cis(context.settings)}
    return _service(concern, context, planned)


def _binaries(context: NodeContext, planned: Sequence[Change], sources: Sources) -> PrepareStep:
    def sent(file: Artifact) -> SentBinary:
        placement = asdict(node_binaries.placement(context, file.name))
        return cast("SentBinary", {**placement, **asdict(file), "source": sources[file]})

    binaries = list(map(sent, files_for("programs", context, planned)))
    upgrading = context.upgrades_to if context.state.joined else ""
    return {"kind": "binaries", "binaries": binaries, "upgrading": upgrading}


def _images(context: NodeContext, sources: Sources) -> ImagesStep:
    artifacts = context.cluster.artifacts
    by_image = {image: artifacts.archive(image, context.state.arch) for image in missing_images(context)}
    served = registry.missing(context)
    sent: dict[Artifact, SentImage] = {
        file: {"name": str(file), "arch": file.arch, "sha256": file.sha256, "source": sources[file]}
        for file in archives(context)
    }
    return {
        "kind": "images",
        "runtime": context.host_runtime,
        "archives": list(sent.values()),
        "images": [
            {
                "name": image.name,
                "upstream": image.upstream,
                "reference": image.reference,
                "archive": archive.sha256 if archive else None,
            }
            for image, archive in by_image.items()
        ],
        "served": {reference: [sent[file] for file in listed] for reference, listed in served.items()},
        "roots": missing_roots(context),
        # A large image over a slow line takes longer than anything else that is waited for.
        "timeout": 5 * context.settings.timeout,
    }


def pulling_step(context: NodeContext, images: Sequence[catalog.Image]) -> ImagesStep:
    """A step that only pulls these."""
    step = _images(context, {})
    references = [image.reference for image in images]
    return {**step, "images": [spec for spec in step["images"] if spec["reference"] in references], "roots": {}}


def _service(concern: str, context: NodeContext, planned: Sequence[Change]) -> PrepareStep:
    service = present(SERVICES[concern](context))
    if concern == "kubelet" and not {"start", "restart"} & {change.verb for change in planned}:
        service = replace(service, running=False)
    return service.step(context.settings.timeout)
