"""A bundle on the controller's disk."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...module_utils import disk
from .. import bundle
from ..problems import Invalid
from ..supply import Artifact, Supply


def open_bundle(location: str) -> Supply:
    folder = Path(location).expanduser().absolute()
    if not folder.exists():
        raise Invalid("does not exist on the controller. Give the bundle's path.")
    if not (folder / bundle.MANIFEST).is_file():
        raise Invalid(f"is not a bundle: it has no {bundle.MANIFEST}.")
    return bundle.parse((folder / bundle.MANIFEST).read_bytes(), str(folder))


def damage(artifacts: Iterable[Artifact]) -> list[str]:
    """A sentence for each file that is not as the manifest says."""

    def examine(artifact: Artifact) -> str:
        path = Path(artifact.path)
        if not path.is_file():
            return f"lacks {path.name}, the file of {artifact}."
        if path.stat().st_size != artifact.size:
            return f"has {path.stat().st_size} of the {artifact.size} bytes of {artifact}."
        return (
            ""
            if disk.file_digest(artifact.path) == artifact.sha256
            else f"has a damaged {artifact}: its SHA-256 is wrong."
        )

    with ThreadPoolExecutor(4) as pool:
        return [f"{sentence} Build or copy it again." for sentence in pool.map(examine, set(artifacts)) if sentence]
