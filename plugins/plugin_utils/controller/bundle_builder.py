"""Building a bundle. Files gather in a folder beside it, so that an interrupted build goes on where it stopped."""

import gzip
import hashlib
import platform
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ...module_utils.host import disk
from ...module_utils.shared import state
from ..artifacts import bundle, catalog, releases, sbom
from ..base.invariants import present
from ..base.problems import Finding, Invalid, Refusal, refuse_if_any
from ..formats import addons, sources
from ..model.inventory import Spec
from ..settings.table import Settings
from . import bundle_files, bundle_signature, karmada_crds, skopeo, sourcing
from .addons import loading


def destination(settings: Settings) -> Path:
    return Path(settings.bundle or "").expanduser().absolute()


def staging_dir(settings: Settings) -> Path:
    return destination(settings).with_name(f"{destination(settings).name}.partial")


def should_build(settings: Settings) -> bool:
    path = destination(settings)
    exists = sources.is_url(settings.bundle or "") or path.is_file() or (path.is_dir() and any(path.iterdir()))
    return settings.bundle_mode == "build" or (settings.bundle_mode == "auto" and not exists)


def with_addon_images(settings: Settings, artifacts: catalog.Artifacts) -> Settings:
    """Add-ons' images go into a bundle as the user's own."""
    return replace(settings, extra_images=tuple(dict.fromkeys([*settings.extra_images, *artifacts.own_images])))


def _runtimes(spec: Spec) -> set[str]:
    return {settings.runtime for settings in spec.settings.values()}


def contents(spec: Spec) -> catalog.Artifacts:
    """All that the bundle will hold. Images have no file yet, and binaries may have none."""
    settings = spec.common
    artifacts, findings = sourcing.from_upstream(settings)
    if artifacts:
        artifacts, more = sourcing.with_network(artifacts, settings)
        artifacts, of_addons = loading.with_addons(artifacts, spec, for_bundle=True)
        settings = with_addon_images(settings, artifacts)
        findings += more + of_addons
    if not shutil.which("skopeo"):
        findings.append(Finding(None, "Building a bundle needs skopeo on the controller. Install it."))
    refuse_if_any([*findings, *_check_destination(settings), *_check_signing(settings)])
    artifacts = present(artifacts)
    artifacts = replace(artifacts, kubeadm_images=_kubeadm_images(artifacts, settings))
    artifacts = karmada_crds.added_to(artifacts, settings) if settings.karmada else artifacts
    images = catalog.images(settings, artifacts, artifacts.kubeadm_images, master=True)
    refuse_if_any(Finding(None, text) for text in bundle.complaints(images))
    architectures = settings.bundle_architectures or ("amd64",)
    # The controller that will use the bundle may be of another architecture than its hosts.
    files = [file for file in artifacts.files if file.kind == "tool" or file.arch in ("", *architectures)]
    # containerd always comes along, for hosts that the inventory does not have yet.
    binaries = catalog.binary_names(True, ["install", *_runtimes(spec)])
    files = [file for file in files if file.kind != "program" or file.name in binaries]
    unique = {image.upstream: image for image in reversed(images)}.values()
    files += [
        catalog.Artifact("image", image.name, arch, "", "", 0, reference=image.upstream)
        for image in reversed(unique)
        for arch in architectures
    ]
    return replace(artifacts, files=tuple(files))


def _check_destination(settings: Settings) -> list[Finding]:
    path = destination(settings)
    if sources.is_url(settings.bundle or ""):
        problem = "is an address. Build to a path, and upload the result."
    elif path.is_dir() and any(path.iterdir()) and not (path / bundle.MANIFEST).is_file():
        problem = "is a directory with other things in it. Choose a new or empty one."
    elif path.is_file() and not bundle.is_archive(path.name):
        problem = "is a file, and an archive's name ends in .tar, .tar.gz or .tgz. Choose another path."
    elif path.suffix in (".zip", ".xz", ".zst", ".bz2", ".gz") and not bundle.is_archive(path.name):
        problem = "is named like an archive that Slipway does not write. End it in .tar, .tar.gz or .tgz."
    else:
        return []
    return [sourcing.about_bundle(settings, problem)]


def _check_signing(settings: Settings) -> Iterable[Finding]:
    """A build takes long, so the key is tried first."""
    key = settings.bundle_signing_key
    if settings.bundle_signers and not key:
        yield Finding(None, "slipway_bundle_signers would refuse the new bundle. Set slipway_bundle_signing_key.")
    try:
        signature = bundle_signature.sign(b"", key) if key else b""
        if (
            key
            and settings.bundle_signers
            and not bundle_signature.is_by_one_of(settings.bundle_signers, b"", signature)
        ):
            raise Invalid("is the key of none of slipway_bundle_signers. Add its public key there.")
    except Invalid as error:
        yield Finding(None, f"slipway_bundle_signing_key {key} {error}")


def _kubeadm_images(artifacts: catalog.Artifacts, settings: Settings) -> tuple[str, ...]:
    kubeadm = artifacts.binary("kubeadm", state.ARCHITECTURES.get(platform.machine()))
    if platform.system() != "Linux" or kubeadm is None:
        text = "Building a bundle needs a Linux controller, amd64 or arm64, on which kubeadm can list its images."
        raise Refusal(text)
    ready, findings = sourcing.fetch([kubeadm], artifacts, settings)
    refuse_if_any(findings)
    Path(ready[0].path).chmod(0o755)
    command = [ready[0].path, "config", "images", "list", f"--kubernetes-version=v{artifacts.version}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise Refusal(f"kubeadm {artifacts.version} cannot list its images: {result.stderr.strip()}")
    return tuple(result.stdout.split())


def add(artifact: catalog.Artifact, artifacts: catalog.Artifacts, settings: Settings) -> bool:
    """Put one file in the staging folder, and return whether there was anything to do."""
    target = staging_dir(settings) / bundle.path_of(artifact)
    if artifact.kind == "image":
        if target.exists():
            return False
        images = catalog.images(
            with_addon_images(settings, artifacts), replace(artifacts, files=()), artifacts.kubeadm_images, master=True
        )
        image = next(image for image in images if image.upstream == artifact.reference)
        try:
            skopeo.copy(image, artifact.arch, target, settings)
        except Refusal as refusal:
            raise Refusal(*refusal.reasons, *_if_guessed(image.upstream, artifacts)) from None
        return True
    ready, findings = sourcing.fetch([artifact], artifacts, settings)
    refuse_if_any(findings)
    if target.exists() and disk.file_digest(str(target)) == ready[0].sha256:
        return False
    with open(ready[0].path, "rb") as content:
        disk.write_stream(str(target), content, 0o644)
    return True


def _if_guessed(image: str, artifacts: catalog.Artifacts) -> Iterable[str]:
    for part in artifacts.addons:
        if place := dict(part.guessed_images).get(image):
            name = part.name.removeprefix(addons.PREFIX)
            yield f"It is a guess, from {place}. If {name} does not need it, put it in that add-on's `omit_images`."


def _as_built(file: catalog.Artifact, path: Path, settings: Settings) -> catalog.Artifact:
    digest = disk.file_digest(str(path))
    key = releases.key(file.name, file.version, file.arch)
    is_own_build = key in settings.checksums and sourcing.pinned().get(key) != digest
    return replace(file, sha256=digest, size=path.stat().st_size, origin="" if is_own_build else file.url)


def _describe(artifacts: catalog.Artifacts, settings: Settings, now: datetime) -> dict[str, bytes]:
    """The files at the top of the bundle."""
    paths = {file: staging_dir(settings) / bundle.path_of(file) for file in artifacts.files}
    built = {_as_built(file, path, settings): path for file, path in paths.items()}
    artifacts = replace(artifacts, files=tuple(built))
    listed = sbom.text(artifacts, {file: skopeo.digest(path) for file, path in built.items() if file.reference}, now)
    texts = {name: text.encode() for name, text in (bundle.manifest(artifacts, listed) | {bundle.SBOM: listed}).items()}
    if key := settings.bundle_signing_key:
        try:
            texts[bundle.SIGNATURE] = bundle_signature.sign(texts[bundle.MANIFEST], key)
        except Invalid as error:
            raise Refusal(f"slipway_bundle_signing_key {key} {error}") from None
    return texts


def finish(artifacts: catalog.Artifacts, settings: Settings, now: datetime) -> str:
    """The bundle gets its name only after it has been read back and verified. Return its manifest's checksum."""
    folder = staging_dir(settings)
    target = destination(settings)
    described = _describe(artifacts, settings, now)
    for name, content in described.items():
        (folder / name).write_bytes(content)
    names = [*described, *map(bundle.path_of, artifacts.files)]
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, "bundle")
        if bundle.is_archive(target.name):
            _pack(folder, names, draft, compress=not target.name.endswith(".tar"))
            try:
                bundle_files.verify_archive(draft, Path(scratch, "proof"), replace(settings, bundle_checksum=None))
            except Invalid as error:
                raise Refusal(f"The new archive {error}") from None
        else:
            for name in names:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(draft / name)
            if target.exists():
                _keep_other_files(target, draft)
                target.rename(Path(scratch, "old"))
        draft.replace(target)
    shutil.rmtree(folder)
    return hashlib.sha256(described[bundle.MANIFEST]).hexdigest()


def _keep_other_files(old: Path, new: Path) -> None:
    for entry in old.iterdir():
        if entry.name not in bundle.TOP_LEVEL:
            entry.rename(new / entry.name)


def _pack(folder: Path, names: list[str], archive: Path, *, compress: bool) -> None:
    with (
        archive.open("wb") as raw,
        gzip.GzipFile("", "wb", 1, raw, mtime=0) if compress else nullcontext(raw) as stream,
        tarfile.open(fileobj=stream, mode="w") as tar,
    ):
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.size = (folder / name).stat().st_size
            with (folder / name).open("rb") as content:
                tar.addfile(entry, content)


def verify(spec: Spec) -> catalog.Artifacts:
    """Check every file against the manifest, and the manifest against the settings."""
    settings = spec.common
    artifacts, findings = sourcing.find(settings)
    if artifacts:
        artifacts, more = loading.with_addons(artifacts, spec, for_bundle=True)
        wanted = with_addon_images(settings, artifacts)
        findings += more
        findings += [sourcing.about_bundle(settings, gap) for gap in bundle.gaps(artifacts, wanted, _runtimes(spec))]
        if settings.bundle_signing_key and not artifacts.is_signed:
            findings.append(sourcing.about_bundle(settings, "is not signed, and only a build uses the signing key."))
        findings += sourcing.fetch(artifacts.files, artifacts, settings)[1]
    try:
        refuse_if_any(findings)
    except Refusal as refusal:
        raise Refusal(*refusal.reasons, "To build it anew, run again with -e slipway_bundle_mode=build.") from None
    return present(artifacts)
