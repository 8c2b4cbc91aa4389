"""Tarballs and OCI images. The same files always give the same bytes."""

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

OCI = "application/vnd.oci.image"


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755


# A Path is a program or library to copy; bytes are a plain file's content.
Files = Mapping[str, Path | bytes | Link | Folder]


def tar_bytes(files: Files) -> bytes:
    parents: Files = {str(parent): Folder() for name in files for parent in PurePosixPath(name).parents[:-1]}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, source in sorted({**parents, **files}.items()):
            info, data = tarfile.TarInfo(name), b""
            if isinstance(source, Folder):
                info.type, info.mode = tarfile.DIRTYPE, source.mode
            elif isinstance(source, Link):
                info.type, info.mode, info.linkname = tarfile.SYMTYPE, 0o777, source.target
            elif isinstance(source, Path):
                info.mode, data = 0o755, source.read_bytes()
            else:
                data = source
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def write_tgz(target: Path, files: Files) -> None:
    target.write_bytes(gzip.compress(tar_bytes(files), compresslevel=1, mtime=0))


def write_image(target: Path, reference: str, files: Files, config: Mapping[str, object]) -> None:
    """Write an OCI archive of one image with one uncompressed layer. `config` holds Entrypoint, Cmd, User..."""
    layout: dict[str, bytes] = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(kind: str, data: bytes) -> dict[str, object]:
        digest = hashlib.sha256(data).hexdigest()
        layout[f"blobs/sha256/{digest}"] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    platform = {"architecture": "amd64", "os": "linux"}
    layer = blob("layer.v1.tar", tar_bytes(files))
    description = {
        **platform,
        "config": {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], **config},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": blob("config.v1+json", json.dumps(description).encode()),
        "layers": [layer],
    }
    entry = blob("manifest.v1+json", json.dumps(manifest).encode()) | {
        "platform": platform,
        "annotations": {"io.containerd.image.name": reference, "org.opencontainers.image.ref.name": reference},
    }
    index = {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": [entry]}
    target.write_bytes(tar_bytes({**layout, "index.json": json.dumps(index).encode()}))
