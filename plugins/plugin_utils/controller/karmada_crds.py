"""Karmada's CRDs with their conversion patches: from a path, an address, the bundle, or the release."""

import json
import tarfile
import zlib
from dataclasses import replace
from pathlib import Path

from ...module_utils.host import disk
from ...module_utils.shared import convergence
from ...module_utils.shared.k8s import Object
from ..artifacts import releases
from ..artifacts.catalog import Artifact, Artifacts
from ..base import yaml_text
from ..base.files import fingerprint
from ..base.invariants import present
from ..base.problems import Finding, Invalid, refuse_if_any
from ..formats import addons, manifest, sources
from ..settings.table import Settings
from . import downloads, sourcing

KIND = "crds"
_RELEASE = "https://github.com/karmada-io/karmada/releases/download/v{}/crds.tar.gz"
# Of the content, so that it holds however the archive was packed.
_PINNED = {"1.18.2": "b173b634162aac81d3b07e1b73447d5dd31ac92186f6893db8b894cc896e85ad"}


def _texts(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        return {str(file): file.read_bytes() for file in path.rglob("*.yaml")}
    limit = addons.SCALE * yaml_text.MAX_TEXT
    try:
        with tarfile.open(path) as tar:
            files = [file for file in tar if file.isfile() and file.name.endswith(".yaml") and "/._" not in file.name]
            if sum(file.size for file in files) > limit:
                raise Invalid(f"holds more than {limit >> 20} MiB. Give the release's crds.tar.gz.")
            return {f"/{file.name}": content.read() for file in files if (content := tar.extractfile(file))}
    except (tarfile.TarError, EOFError, zlib.error):
        raise Invalid("is damaged, or is no tar archive. Give the release's crds.tar.gz, or its directory.") from None


def _read(path: Path) -> list[Object]:
    texts = sorted(_texts(path).items())
    bases, patches = (
        [obj for name, text in texts if part in name for obj in manifest.load(text)]
        for part in ("/bases/", "/patches/")
    )
    if not bases or not patches or any(obj["kind"] != "CustomResourceDefinition" for obj in bases):
        text = "does not hold Karmada's CRDs in bases/ and patches/. Give the release's crds.tar.gz, or its directory."
        raise Invalid(text)
    changes = [addons.Patch(patch["kind"], patch["metadata"]["name"], "", patch) for patch in patches]
    return sorted(addons.patched(bases, changes)[0], key=lambda crd: str(crd["metadata"]["name"]))


def _downloaded(url: str, settings: Settings) -> list[Object]:
    pin = _PINNED.get(str(settings.karmada_version))
    is_pinned = not settings.karmada_crds or sources.is_plain_http(url)
    if sources.is_plain_http(url) and not pin:
        raise Invalid("would come without TLS, and the collection has no checksum for it. Use https, or a path.")
    downloader = downloads.Downloader(settings)
    path = downloader.cache / "karmada" / f"{fingerprint(sources.public(url))}.tgz"
    with downloads.locked(path):
        if not path.exists():
            downloader.fetch(url, path)
        try:
            crds = _read(path)
            if is_pinned and pin not in (None, digest(crds)):
                raise Invalid("differs from the release that Slipway knows. Check the mirror, or give a path.")
        except Invalid:
            path.unlink()
            raise
    return crds


def digest(crds: list[Object]) -> str:
    return convergence.digest(json.dumps(crds, sort_keys=True))


def load(settings: Settings, artifacts: Artifacts | None) -> list[Object]:
    given = settings.karmada_crds
    version = str(settings.karmada_version)
    try:
        if given and not sources.is_url(given):
            return _read(Path(given).expanduser().absolute())
        if given or not (artifacts and artifacts.offline):
            return _downloaded(given or releases.mirrored(_RELEASE.format(version), settings.mirror), settings)
    except (Invalid, OSError) as error:
        label = f"slipway_karmada_crds {sources.public(given)}" if given else f"The crds.tar.gz of Karmada {version}"
        problem = f"cannot be read: {error.strerror}." if isinstance(error, OSError) else error
        refuse_if_any([Finding(None, f"{label} {problem}")])
    artifacts = present(artifacts)
    bundled = [file for file in artifacts.files if (file.kind, file.version) == (KIND, version)]
    hint = "Build it again with slipway_karmada: true, or set slipway_karmada_crds."
    missing = [] if bundled else [sourcing.about_bundle(settings, f"lacks the CRDs of Karmada {version}. {hint}")]
    ready, findings = sourcing.fetch(bundled, artifacts, settings)
    refuse_if_any([*missing, *findings])
    return list(json.loads(Path(ready[0].path).read_bytes()))


def added_to(artifacts: Artifacts, settings: Settings) -> Artifacts:
    """The artifacts with Karmada's CRDs, for a bundle that is being built."""
    text = json.dumps(load(settings, None))
    path = downloads.Downloader(settings).cache / "karmada" / f"{convergence.digest(text)}.json"
    disk.write(str(path), text, 0o644)
    crds = Artifact(KIND, "karmada", "", str(path), convergence.digest(text), len(text), str(settings.karmada_version))
    return replace(artifacts, files=(*artifacts.files, crds))
