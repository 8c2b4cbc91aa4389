"""Opening a bundle: a folder or an archive, on the controller's disk or at an address."""

import gzip
import hashlib
import json
import shutil
import tarfile
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

from ...module_utils.host import disk
from ..artifacts import bundle
from ..artifacts.catalog import Artifact, Artifacts
from ..base.files import fingerprint
from ..base.problems import Invalid
from ..formats import sources
from ..settings.table import Settings
from . import bundle_signature
from .downloads import Downloader, locked

_REBUILD = "Build or copy it again."


def open_bundle(location: str, settings: Settings) -> Artifacts:
    if sources.is_plain_http(location) and not (settings.bundle_signers or settings.bundle_checksum):
        raise Invalid(
            "would come without TLS, so anyone on the way could change it. Use https, or set slipway_bundle_signers or"
            " slipway_bundle_checksum."
        )
    downloader = Downloader(settings)
    if sources.is_url(location):
        try:
            fetch = _remote_archive if bundle.is_archive(urlsplit(location).path) else _remote_folder
            return fetch(location, downloader, settings)
        except Invalid as error:
            raise Invalid(str(error).removeprefix(f"{sources.public(location)} ")) from None
    path = Path(location).expanduser().absolute()
    if not path.exists():
        raise Invalid("does not exist on the controller. Give the bundle's path, or build it with the playbook bundle.")
    if path.is_dir():
        return read_folder(path, settings)
    status = path.stat()
    folder = _cache_folder(downloader, str(path))
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    with locked(folder):
        if disk.read(f"{folder}/.stamp") != stamp:
            _unpack(path, folder, stamp, settings)
    return read_folder(folder, settings)


def read_folder(folder: Path, settings: Settings) -> Artifacts:
    if not (folder / bundle.MANIFEST).is_file():
        raise Invalid(f"is not a bundle: it has no {bundle.MANIFEST}.")
    manifest = (folder / bundle.MANIFEST).read_bytes()
    bundle_signature.require_trusted(manifest, folder, settings)
    artifacts = bundle.parse(manifest, str(folder), disk.read(f"{folder}/{bundle.MANIFEST_SUM}"))
    sbom = folder / bundle.SBOM
    if sbom.is_file() and json.loads(manifest).get("sbom_sha256") not in (None, disk.file_digest(str(sbom))):
        raise Invalid(f"has a damaged {bundle.SBOM}: its SHA-256 is wrong. {_REBUILD}")
    return replace(artifacts, is_signed=(folder / bundle.SIGNATURE).is_file())


def _cache_folder(downloader: Downloader, location: str) -> Path:
    """One folder in the cache for each location, whatever it holds over time."""
    return downloader.cache / "bundles" / fingerprint(location)


def _remote_archive(url: str, downloader: Downloader, settings: Settings) -> Artifacts:
    folder = _cache_folder(downloader, sources.public(url))
    with locked(folder):
        cached = disk.read(f"{folder}/.stamp")
        try:
            stamp = downloader.stamp(url)
        except OSError:
            # The copy that was verified earlier serves while the server is unreachable.
            stamp = cached or ""
        if cached != stamp:
            archive = folder.with_name(f"{folder.name}-{fingerprint(stamp)}.archive")
            downloader.fetch(url, archive)
            try:
                _unpack(archive, folder, stamp, settings)
            finally:
                archive.unlink()
    return read_folder(folder, settings)


def _remote_folder(url: str, downloader: Downloader, settings: Settings) -> Artifacts:
    """Only the manifest is fetched now. Each file follows when a host needs it."""
    folder = _cache_folder(downloader, sources.public(url))
    with locked(folder):
        shutil.rmtree(folder, ignore_errors=True)
        for name in (bundle.MANIFEST, bundle.MANIFEST_SUM, *([bundle.SIGNATURE] if settings.bundle_signers else [])):
            downloader.fetch(sources.below(url, name), folder / name)
        if settings.bundle_signing_key and not settings.bundle_signers:
            # Only the playbook bundle asks for it then, and says so if it is missing.
            with suppress(Invalid):
                downloader.fetch(sources.below(url, bundle.SIGNATURE), folder / bundle.SIGNATURE)
        artifacts = read_folder(folder, settings)
    files = tuple(replace(file, path="", url=str(Path(file.path).relative_to(folder))) for file in artifacts.files)
    return replace(artifacts, files=files)


def _unpack(archive: Path, folder: Path, stamp: str, settings: Settings) -> None:
    draft = folder.with_name(f"{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        verify_archive(archive, draft, settings)
        (draft / ".stamp").write_text(stamp)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def verify_archive(archive: Path, folder: Path, settings: Settings) -> None:
    """Unpack into `folder` in one pass of constant memory, and check every file against the manifest."""
    folder.mkdir(parents=True)
    with archive.open("rb") as raw:
        compressed = raw.peek(2)[:2] == b"\x1f\x8b"
        try:
            digests = _extract(gzip.GzipFile(fileobj=raw) if compressed else raw, folder)
        except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Invalid(f"is truncated or damaged, or is no tar archive ({error}). {_REBUILD}") from None
    # `tar -cf bundle.tar FOLDER` puts everything one level down, and on macOS a file ._FOLDER beside it.
    for junk in filter(Path.is_file, list(folder.glob("._*"))):
        junk.unlink()
    if len(tops := list(folder.iterdir())) == 1 and (tops[0] / bundle.MANIFEST).is_file():
        digests = {path.replace(str(tops[0]), str(folder), 1): digest for path, digest in digests.items()}
        wrapper = tops[0].rename(folder.with_name(f"{folder.name}.inner"))
        wrapper.replace(folder)
    for artifact in read_folder(folder, settings).files:
        if artifact.path not in digests:
            raise Invalid(f"lacks {Path(artifact.path).name}, the file of {artifact}. {_REBUILD}")
        if digests[artifact.path] != artifact.sha256:
            raise Invalid(f"has a damaged {artifact}: its SHA-256 is wrong. {_REBUILD}")


def _extract(stream: IO[bytes] | gzip.GzipFile, folder: Path) -> dict[str, str]:
    digests = {}
    with tarfile.open(fileobj=stream, mode="r:") as tar:
        for member in tar:
            if not bundle.is_inside(member.name) or not (member.isfile() or member.isdir()):
                raise Invalid(f"holds {member.name}, which is a link or lies outside it. Do not use this archive.")
            if content := tar.extractfile(member):
                path = folder / PurePosixPath(member.name)
                digest = hashlib.sha256()
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as output:
                    while block := content.read(1 << 20):
                        digest.update(block)
                        output.write(block)
                digests[str(path)] = digest.hexdigest()
        end = tar.offset
    # tarfile takes a damaged header or a sudden end for the end of the archive. A true end is blocks of zeros.
    while block := stream.read(1 << 20):
        if block.strip(b"\0"):
            raise tarfile.ReadError("a damaged header")
    if stream.tell() % tarfile.BLOCKSIZE or stream.tell() < end + 2 * tarfile.BLOCKSIZE:
        raise tarfile.ReadError("its end is missing")
    return digests


def damage(files: Iterable[Artifact]) -> list[str]:
    """A sentence for each file that is not as the manifest says."""

    def check(artifact: Artifact) -> str:
        path = Path(artifact.path)
        if not path.is_file():
            return f"lacks {path.name}, the file of {artifact}."
        if path.stat().st_size != artifact.size:
            return f"has {path.stat().st_size} of the {artifact.size} bytes of {artifact}."
        if disk.file_digest(artifact.path) != artifact.sha256:
            return f"has a damaged {artifact}: its SHA-256 is wrong."
        return ""

    with ThreadPoolExecutor(4) as pool:
        return sorted(f"{sentence} {_REBUILD}" for sentence in pool.map(check, set(files)) if sentence)
