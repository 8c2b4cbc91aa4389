"""What a bundle must hold for an inventory's settings."""

from collections.abc import Collection, Iterable

from ..formats import sources
from ..formats.sources import ANY_REGISTRY, Registry
from ..settings.table import Settings
from . import catalog, host_tools
from .catalog import Artifact, Artifacts, Image


def image_sources(image: Image, settings: Settings) -> list[str]:
    """Where to copy an image from, in the order in which a node would try."""
    host, _, path = image.reference.partition("/")
    registry = settings.registries.get(host) or settings.registries.get(ANY_REGISTRY, Registry())
    return [*(f"{mirror}/{path}" for mirror in registry.mirrors), image.reference]


def complaints(images: Iterable[Image]) -> Iterable[str]:
    for image in images:
        if "@" in image.upstream:
            yield (
                f"{image.upstream} is named by its digest, which changes when it is put in a bundle. Name it by a tag."
            )


def gaps(bundle: Artifacts, settings: Settings, runtimes: Collection[str] = ("install",)) -> Iterable[str]:
    """What a cluster with these settings would ask for in vain."""
    images = catalog.images(settings, bundle, bundle.kubeadm_images, master=True)
    if not bundle.architectures:
        yield "holds no binaries."
        return
    crds = ("crds", str(settings.karmada_version))
    has_crds = any((file.kind, file.version) == crds for file in bundle.files)
    if settings.karmada and not (settings.karmada_crds or has_crds):
        yield f"lacks the CRDs of Karmada {settings.karmada_version}."
    for arch in settings.bundle_architectures or bundle.architectures:
        if arch not in bundle.architectures:
            yield f"is for {', '.join(bundle.architectures)}, not for {arch}."
        elif absent := bundle.lacks([*catalog.binary_names(True, runtimes), *bundle.tools(settings)], images, arch):
            yield f"lacks {', '.join(absent)} for {arch}."


def label(artifact: Artifact) -> str:
    return f"{artifact} {artifact.arch}".strip()


def summary(bundle: Artifacts, settings: Settings, outcome: str) -> list[str]:
    images = {file.reference for file in bundle.files if file.kind == "image"}
    return [
        f"{sources.public(settings.bundle or '')} {outcome}.",
        (
            f"It holds Kubernetes {bundle.version} for {', '.join(bundle.architectures)}, the network {bundle.cni}, and"
            f" {len(images)} images."
        ),
        (
            "Hosts bring from their own packages - systemd, Python 3.9 or later,"
            f" {', '.join([*host_tools.required(settings, bundle), *host_tools.for_reset(settings, bundle)])}."
        ),
    ]
