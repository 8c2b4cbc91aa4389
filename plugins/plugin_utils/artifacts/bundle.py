"""A bundle's manifest: what it may say, and what it means."""

import hashlib
import json
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...module_utils.shared.version import Version
from ..base.files import fingerprint
from ..base.problems import Invalid
from ..formats import addons, sources
from ..settings.table import Settings
from . import catalog, host_tools, releases
from .catalog import BINARIES, Artifact, Artifacts, Image

FORMAT = 1
MANIFEST = "manifest.json"
MANIFEST_SUM = "manifest.json.sha256"
SIGNATURE = "manifest.json.sig"
SBOM = "sbom.spdx.json"
TOP_LEVEL = (MANIFEST, MANIFEST_SUM, SIGNATURE, SBOM, "programs", "images", "manifests")
_HEADINGS = {
    "Binaries": ("program", "tool"),
    "Manifests and charts": ("manifest", "addon", "chart", "crds"),
    "Images": ("image",),
}


def is_archive(name: str) -> bool:
    return name.endswith((".tar", ".tar.gz", ".tgz"))


def path_of(artifact: Artifact) -> str:
    if artifact.kind == "image":
        readable = re.sub(r"[^\w.-]+", "-", artifact.reference.rpartition("/")[2])
        return f"images/{artifact.arch}/{readable}-{fingerprint(artifact.reference)[:8]}.tar"
    if artifact.kind == "crds":
        return f"manifests/{artifact.name}-crds-{artifact.version}.json"
    if artifact.kind in ("manifest", "addon", "chart"):
        is_chart = artifact.kind == "chart" or artifact.name in releases.CHARTS
        return f"manifests/{artifact.name}-{artifact.version}.{'tgz' if is_chart else 'yaml'}"
    ending = ".tar.gz" if BINARIES[artifact.name].archive else ""
    return f"programs/{artifact.arch}/{artifact.name}-{artifact.version}{ending}"


def manifest(artifacts: Artifacts, sbom: str = "") -> dict[str, str]:
    """The manifest, and the file with its checksum."""

    def entry(file: Artifact) -> dict[str, Any]:
        identity = {"reference": file.reference} if file.reference else {"version": file.version}
        return {
            "kind": file.kind,
            "name": file.name,
            **identity,
            "arch": file.arch,
            "path": path_of(file),
            "size": file.size,
            "sha256": file.sha256,
            **({"origin": file.origin} if file.origin else {}),
        }

    facts = {
        "format": FORMAT,
        "kubernetes": str(artifacts.version),
        "cni": artifacts.cni,
        "kubeadm_images": artifacts.kubeadm_images,
        "files": list(map(entry, artifacts.files)),
        **({"sbom_sha256": hashlib.sha256(sbom.encode()).hexdigest()} if sbom else {}),
    }
    text = json.dumps(facts, indent=1) + "\n"
    return {MANIFEST: text, MANIFEST_SUM: f"{hashlib.sha256(text.encode()).hexdigest()}  {MANIFEST}\n"}


def is_inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and ".." not in path.split("/") and "\0" not in path


def parse(text: bytes, folder: str, checksum: str | None = None) -> Artifacts:
    if checksum is not None and checksum.split()[:1] != [hashlib.sha256(text).hexdigest()]:
        raise Invalid(f"has a damaged {MANIFEST}: its SHA-256 is wrong. Build or copy it again.")
    try:
        manifest = json.loads(text)
        if manifest["format"] != FORMAT:
            raise Invalid(
                f"has format {manifest['format']}, and this release reads format {FORMAT}. Upgrade the collection."
            )
        return Artifacts(
            version=Version(*map(int, manifest["kubernetes"].split("."))),
            cni=str(manifest["cni"]),
            files=tuple(_artifact(entry, folder) for entry in manifest["files"]),
            kubeadm_images=tuple(map(str, manifest["kubeadm_images"])),
            checksum=hashlib.sha256(text).hexdigest(),
        )
    except Invalid:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise Invalid(f"has a damaged {MANIFEST} ({type(error).__name__}: {error}). Build or copy it again.") from None


def _artifact(entry: dict[str, Any], folder: str) -> Artifact:
    if not is_inside(entry["path"]):
        raise Invalid(f"names the file {entry['path']}, which lies outside it. Do not use this bundle.")
    if not re.fullmatch(r"[0-9a-f]{64}", entry["sha256"]):
        raise ValueError(f"{entry['path']} has no SHA-256")
    if not all(isinstance(entry[name], str) for name in ("kind", "name", "arch")):
        raise ValueError(f"the kind, name or arch of {entry['path']} is not text")
    texts = {name: str(entry.get(name, "")) for name in ("version", "reference", "origin")}
    path = posixpath.join(folder, posixpath.normpath(entry["path"]))
    return Artifact(entry["kind"], entry["name"], entry["arch"], path, entry["sha256"], int(entry["size"]), **texts)


def image_sources(image: Image, settings: Settings) -> list[str]:
    """Where to copy an image from, in the order in which a node would try."""
    host, _, path = image.reference.partition("/")
    registry = settings.registries.get(host) or settings.registries.get(sources.ANY_REGISTRY, sources.Registry())
    return [*(f"{mirror}/{path}" for mirror in registry.mirrors), image.reference]


def complaints(images: Iterable[Image]) -> Iterable[str]:
    for image in images:
        if "@" in image.upstream:
            yield (
                f"{image.upstream} is named by its digest, which changes when it is put in a bundle. Name it by a tag,"
                " or put it in its add-on's `omit_images`."
            )


def against_pins(bundle: Artifacts, checksums: Mapping[str, str]) -> Iterable[str]:
    """Whoever changes a file can correct the manifest too, but not the collection."""
    for file in (file for file in bundle.files if file.origin):
        if checksums.get(releases.key(file.name, file.version, file.arch), file.sha256) != file.sha256:
            yield (
                f"claims to hold upstream's {label(file)}, and that has another SHA-256. Do not use this bundle. If the"
                " file is a build of your own, put its sum in slipway_checksums."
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


def readable_name(file: Artifact) -> str:
    """A chart's name in a bundle ends in a fingerprint of its source."""
    return re.sub(r"-[0-9a-f]{8}$", "", file.name) if file.kind == "chart" else file.name


def _contents(bundle: Artifacts) -> Iterable[str]:
    guesses = {image: (part.name, place) for part in bundle.addons for image, place in part.guessed_images}
    for heading, kinds in _HEADINGS.items():
        files = [file for file in bundle.files if file.kind in kinds]
        names = dict.fromkeys(file.reference or f"{readable_name(file)} {file.version}".strip() for file in files)
        if certain := [name for name in names if name not in guesses]:
            yield f"{heading}:"
            yield from (f"- {name}" for name in certain)
    if guesses:
        yield "Images that are a guess, for no container names them. An add-on's `omit_images` leaves one out:"
    for image, (part, place) in guesses.items():
        yield f"- {image}, from {place} of {part.removeprefix(addons.PREFIX)}"


def summary(bundle: Artifacts, settings: Settings, outcome: str) -> list[str]:
    images = {file.reference for file in bundle.files if file.kind == "image"}
    return [
        f"{sources.public(settings.bundle or '')} {outcome}.",
        (
            f"It holds Kubernetes {bundle.version} for {', '.join(bundle.architectures)}, the network {bundle.cni}, and"
            f" {len(images)} images."
        ),
        *_contents(bundle),
        (
            "Hosts bring from their own packages - systemd, Python 3.9 or later,"
            f" {', '.join([*host_tools.required(settings, bundle), *host_tools.for_reset(settings, bundle)])}."
        ),
        *([f"Its slipway_bundle_checksum is {bundle.checksum}."] if bundle.checksum else []),
    ]
