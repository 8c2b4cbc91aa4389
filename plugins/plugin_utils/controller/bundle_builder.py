"""Building a bundle. Files gather in a folder beside it, so that an interrupted build goes on where it stopped."""

from __future__ import annotations

import gzip
import platform
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from ...module_utils.host import disk
from ...module_utils.shared import state
from ..artifacts import bundle, bundling, catalog
from ..artifacts.catalog import Artifact, Artifacts, Image
from ..base.problems import Finding, Invalid, Refusal, refuse_if_any
from ..formats import sources
from ..settings.table import Settings
from . import addon_files, bundle_files, karmada_crds, skopeo, sourcing


def destination(settings: Settings) -> Path:
    return Path(settings.bundle or "").expanduser().absolute()


def workshop(settings: Settings) -> Path:
    return destination(settings).with_name(f"{destination(settings).name}.partial")


def should_build(settings: Settings) -> bool:
    path = destination(settings)
    exists = sources.is_url(settings.bundle or "") or path.is_file() or (path.is_dir() and any(path.iterdir()))
    return settings.bundle_mode == "build" or (settings.bundle_mode == "auto" and not exists)


def with_addon_images(settings: Settings) -> Settings:
    """Add-ons' images go into a bundle as the user's own."""
    parts, findings = addon_files.read(settings, settings.version) if settings.version else ({}, [])
    refuse_if_any(findings)
    return replace(settings, extra_images=tuple(dict.fromkeys([*settings.extra_images, *addon_files.images(parts)])))


def contents(settings: Settings, runtimes: Collection[str] = ()) -> Artifacts:
    """All that the bundle will hold. Images have no file yet, and programs may have none."""
    settings = with_addon_images(settings)
    found, findings = sourcing.from_upstream(settings)
    if found:
        found, more = sourcing.with_network(found, settings)
        findings += more
    if not shutil.which("skopeo"):
        findings.append(Finding(None, "Building a bundle needs skopeo on the controller. Install it."))
    refuse_if_any([*findings, *_check_destination(settings)])
    assert found
    found = replace(found, kubeadm_images=_kubeadm_images(found, settings))
    found = karmada_crds.added_to(found, settings) if settings.karmada else found
    images = catalog.images(settings, found, found.kubeadm_images, master=True)
    refuse_if_any(Finding(None, text) for text in bundling.complaints(images))
    architectures = settings.bundle_architectures or ("amd64",)
    # The controller that will use the bundle may be of another architecture than its hosts.
    files = [each for each in found.files if each.kind == "tool" or each.arch in ("", *architectures)]
    # containerd always comes along, for hosts that the inventory does not have yet.
    binaries = catalog.binary_names(True, ["install", *runtimes])
    files = [each for each in files if each.kind != "program" or each.name in binaries]
    unique = {image.upstream: image for image in reversed(images)}.values()
    files += [
        Artifact("image", image.name, arch, "", "", 0, reference=image.upstream)
        for image in reversed(unique)
        for arch in architectures
    ]
    return replace(found, files=tuple(files))


def _check_destination(settings: Settings) -> list[Finding]:
    path = destination(settings)
    if sources.is_url(settings.bundle or ""):
        return [sourcing.about_bundle(settings, "is an address. Build to a path, and upload the result.")]
    if path.is_dir() and any(path.iterdir()) and not (path / bundle.MANIFEST).is_file():
        return [sourcing.about_bundle(settings, "is a folder with other things in it. Choose a new or empty one.")]
    if path.is_file() and not bundle.is_archive(path.name):
        return [
            sourcing.about_bundle(
                settings, "is a file, and an archive's name ends in .tar, .tar.gz or .tgz. Choose another path."
            )
        ]
    if path.suffix in (".zip", ".xz", ".zst", ".bz2", ".gz") and not bundle.is_archive(path.name):
        return [
            sourcing.about_bundle(
                settings, "is named like an archive that Slipway does not write. End it in .tar, .tar.gz or .tgz."
            )
        ]
    return []


def _kubeadm_images(source: Artifacts, settings: Settings) -> tuple[str, ...]:
    kubeadm = source.binary("kubeadm", state.ARCHITECTURES.get(platform.machine()))
    if platform.system() != "Linux" or kubeadm is None:
        raise Refusal(
            "Building a bundle needs a Linux controller, amd64 or arm64, on which kubeadm can list its images."
        )
    ready, findings = sourcing.make_ready([kubeadm], source, settings)
    refuse_if_any(findings)
    Path(ready[0].path).chmod(0o755)
    listed = subprocess.run(
        [ready[0].path, "config", "images", "list", f"--kubernetes-version=v{source.version}"],
        capture_output=True,
        text=True,
        check=False,
    )
    if listed.returncode:
        raise Refusal(f"kubeadm {source.version} cannot list its images: {listed.stderr.strip()}")
    return tuple(listed.stdout.split())


def add(artifact: Artifact, source: Artifacts, settings: Settings) -> bool:
    """Return whether there was anything to do."""
    target = workshop(settings) / bundle.path_of(artifact)
    if artifact.kind == "image":
        if target.exists():
            return False
        images = catalog.images(
            with_addon_images(settings), replace(source, files=()), source.kubeadm_images, master=True
        )
        image: Image = next(each for each in images if each.upstream == artifact.reference)
        skopeo.copy(image, artifact.arch, target, settings)
        return True
    ready, findings = sourcing.make_ready([artifact], source, settings)
    refuse_if_any(findings)
    if target.exists() and disk.file_digest(str(target)) == ready[0].sha256:
        return False
    with open(ready[0].path, "rb") as content:
        disk.write_stream(str(target), content, 0o644)
    return True


def finish(source: Artifacts, settings: Settings) -> None:
    """The bundle gets its name only after it has been read back and proven."""
    folder, target = workshop(settings), destination(settings)
    paths = {each: folder / bundle.path_of(each) for each in source.files}
    files = [
        replace(each, sha256=disk.file_digest(str(path)), size=path.stat().st_size) for each, path in paths.items()
    ]
    for name, text in bundle.manifest(replace(source, files=tuple(files))).items():
        (folder / name).write_text(text)
    names = [bundle.MANIFEST, bundle.MANIFEST_SUM, *map(bundle.path_of, files)]
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, "bundle")
        if bundle.is_archive(target.name):
            _pack(folder, names, draft, compress=not target.name.endswith(".tar"))
            try:
                bundle_files.prove_archive(draft, Path(scratch, "proof"))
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


def verify(settings: Settings, runtimes: Collection[str] = ("install",)) -> Artifacts:
    """Every file against the manifest, and the manifest against the settings."""
    found, findings = sourcing.find(settings)
    if found:
        wanted = with_addon_images(replace(settings, version=found.version))
        findings += [sourcing.about_bundle(settings, gap) for gap in bundling.gaps(found, wanted, runtimes)]
        findings += sourcing.make_ready(found.files, found, settings)[1]
    try:
        refuse_if_any(findings)
    except Refusal as refusal:
        raise Refusal(*refusal.reasons, "To build it anew, run again with -e slipway_bundle_mode=build.") from None
    assert found
    return found
