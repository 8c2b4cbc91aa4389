"""Copying an image from its registry into an OCI archive."""

import base64
import io
import json
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from ...module_utils.host.process import last_lines
from ..artifacts import bundle, catalog
from ..base.problems import Refusal
from ..formats.sources import Registry
from ..settings.table import Settings
from .downloads import proxy_variables


def copy(image: catalog.Image, arch: str, target: Path, settings: Settings) -> None:
    """`target` appears only when it is whole, and of the right architecture."""
    env = os.environ | proxy_variables(settings)
    target.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    with (
        tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch,
        tempfile.TemporaryDirectory() as private,
    ):
        for source in bundle.image_sources(image, settings):
            command = ["skopeo", "--override-os=linux", f"--override-arch={arch}", "copy", "--quiet", "--retry-times=2"]
            command += _access(source, settings, Path(private))
            # A relative name, because skopeo ends the path at its first colon.
            command += [f"docker://{source}", f"oci-archive:image.tar:{image.upstream}"]
            result = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True, check=False)
            if result.returncode:
                failures.append(last_lines(result.stderr, 2))
            elif (actual := _architecture(Path(scratch, "image.tar"))) != arch:
                failures.append(f"{source} is for {actual}.")
            else:
                Path(scratch, "image.tar").replace(target)
                return
    raise Refusal(
        f"{image.reference} cannot be copied for {arch}. Repair that and run again: what is done is kept.", *failures
    )


def auth_file(host: str, registry: Registry) -> str:
    """A login goes in a file, since every user can read a command line."""
    login = base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
    return json.dumps({"auths": {host: {"auth": login}}})


def _access(source: str, settings: Settings, private: Path) -> list[str]:
    host = source.split("/")[0]
    registry = settings.registries.get(host, Registry())
    options = ["--src-tls-verify=false"] if registry.skip_verify or registry.plain_http else []
    if settings.trusted_cas:
        (private / "cas.crt").write_text(settings.trusted_cas)
        options.append(f"--src-cert-dir={private}")
    if registry.username:
        (private / "auth.json").write_text(auth_file(host, registry))
        options.append(f"--src-authfile={private / 'auth.json'}")
    return options


def _read(archive: Path, name: str) -> Any:
    with tarfile.open(archive) as tar:
        return json.load(tar.extractfile(name) or io.BytesIO())


def digest(archive: Path) -> str:
    """That of the image's manifest."""
    return str(_read(archive, "index.json")["manifests"][0]["digest"])


def _architecture(archive: Path) -> str:
    """skopeo takes an image of a single architecture whatever it was asked for."""
    manifest = _read(archive, "blobs/" + digest(archive).replace(":", "/"))
    return str(_read(archive, "blobs/" + manifest["config"]["digest"].replace(":", "/"))["architecture"])
