"""Filling the embedded registry. Its folder is written directly, so the registry itself can stay read-only."""

import ctypes
import ctypes.util
import hashlib
import io
import json
import os
import re
import secrets
import string
import tarfile
from collections.abc import Sequence

from ..host import disk
from ..host.ledger import Host
from ..shared import calls, k8s, layout
from ..shared.errors import HostError

_ROOT = f"{layout.REGISTRY_DATA}/docker/registry/v2"


def _blob(digest: str) -> str:
    return f"{_ROOT}/blobs/sha256/{digest[:2]}/{digest}/data"


def _link(folder: str, digest: str) -> None:
    disk.write(f"{folder}/link", f"sha256:{digest}", 0o644)


def _copy_blobs(archive: str, repository: str) -> k8s.Object:
    """Return the descriptor of the archive's one image."""
    with tarfile.open(archive) as tar:
        for member in tar:
            match = re.fullmatch(r"(?:\./)?blobs/sha256/([0-9a-f]{64})", member.name)
            if match and (content := tar.extractfile(member)):
                digest = match.group(1)
                if not os.path.exists(_blob(digest)):
                    disk.write_stream(_blob(digest), content, 0o644)
                _link(f"{repository}/_layers/sha256/{digest}", digest)
        descriptor: k8s.Object = json.load(tar.extractfile("index.json") or io.BytesIO())["manifests"][0]
    return {key: descriptor[key] for key in ("mediaType", "digest", "size")}


def fill(host: Host, reference: str, archives: Sequence[calls.SentImage]) -> None:
    """Store one tag, for as many architectures as there are archives."""
    registry, _, rest = reference.partition("/")
    path, _, tag = rest.rpartition(":")
    repository = f"{_ROOT}/repositories/{layout.registry_folder(registry)}/{path}"
    images = [
        {**_copy_blobs(archive["source"], repository), "platform": {"os": "linux", "architecture": archive["arch"]}}
        for archive in archives
    ]
    media_type = "application/vnd.oci.image.index.v1+json"
    index = json.dumps({"schemaVersion": 2, "mediaType": media_type, "manifests": images})
    digest = hashlib.sha256(index.encode()).hexdigest()
    disk.write(_blob(digest), index, 0o644)
    for revision in (digest, *(image["digest"].partition(":")[2] for image in images)):
        _link(f"{repository}/_manifests/revisions/sha256/{revision}", revision)
    _link(f"{repository}/_manifests/tags/{tag}/index/sha256/{digest}", digest)
    _link(f"{repository}/_manifests/tags/{tag}/current", digest)
    host.ledger.setdefault("registry", {})[reference] = sorted(archive["sha256"] for archive in archives)
    host.save()


def bcrypt(password: str) -> str:
    """The registry takes only bcrypt, which stock Python lacks and the system's libcrypt has.

    The lowest cost will do: the password is 256 random bits.
    """
    try:
        crypt = ctypes.CDLL(ctypes.util.find_library("crypt") or "libcrypt.so.1").crypt
    except OSError as error:
        raise HostError(f"The embedded registry needs libcrypt ({error}). Install libxcrypt.") from None
    crypt.restype = ctypes.c_char_p
    salt = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(21))
    hashed = (crypt(password.encode(), f"$2b$04${salt}.".encode()) or b"").decode()
    if not hashed.startswith("$2b$"):
        raise HostError("The embedded registry needs a libcrypt with bcrypt. Install libxcrypt.")
    return hashed


def write_htpasswd(host: Host, password: str) -> None:
    host.claim([layout.REGISTRY_HTPASSWD])
    disk.write(layout.REGISTRY_HTPASSWD, f"{layout.REGISTRY_USER}:{bcrypt(password)}\n", 0o600)
