"""A bundle's manifest: what it may say, and what it means."""

from __future__ import annotations

import json
import posixpath
import re
from typing import Any

from . import kinds
from .problems import Invalid
from .supply import Artifact, Supply

FORMAT = 1
MANIFEST = "manifest.json"


def is_inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and ".." not in path.split("/") and "\0" not in path


def parse(text: str | bytes, folder: str) -> Supply:
    try:
        manifest = json.loads(text)
        if manifest["format"] != FORMAT:
            raise Invalid(
                f"has format {manifest['format']}, and this release reads format {FORMAT}. Upgrade the collection."
            )
        return Supply(
            version=kinds.Version(*map(int, manifest["kubernetes"].split("."))),
            cni=str(manifest["cni"]),
            artifacts=tuple(_artifact(entry, folder) for entry in manifest["files"]),
            kubeadm_images=tuple(map(str, manifest["kubeadm_images"])),
        )
    except Invalid:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Invalid(f"has a damaged {MANIFEST} ({type(error).__name__}: {error}). Build or copy it again.") from None


def _artifact(entry: dict[str, Any], folder: str) -> Artifact:
    if not is_inside(entry["path"]):
        raise Invalid(f"names the file {entry['path']}, which lies outside it. Do not use this bundle.")
    if not re.fullmatch(r"[0-9a-f]{64}", entry["sha256"]):
        raise ValueError(f"{entry['path']} has no SHA-256")
    texts = {name: str(entry.get(name, "")) for name in ("version", "reference")}
    path = posixpath.join(folder, entry["path"])
    return Artifact(entry["kind"], entry["name"], entry["arch"], path, entry["sha256"], int(entry["size"]), **texts)
