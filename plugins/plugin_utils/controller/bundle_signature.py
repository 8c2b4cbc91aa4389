"""A bundle's signature: OpenSSH's own, over its manifest, which has the checksums of all else."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...module_utils.host.process import last_lines
from ..artifacts import bundle
from ..base.problems import Invalid
from ..settings.table import Settings

_NAMESPACE = "slipway-bundle"
_PRINCIPAL = "slipway"


def _ssh_keygen(verb: str, *arguments: str, message: bytes) -> subprocess.CompletedProcess[bytes]:
    """With no terminal, it cannot wait for a passphrase."""
    try:
        return subprocess.run(
            ["ssh-keygen", "-Y", verb, "-n", _NAMESPACE, *arguments],
            input=message,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
            capture_output=True,
            start_new_session=True,
            check=False,
        )
    except FileNotFoundError:
        raise Invalid("needs ssh-keygen on the controller. Install OpenSSH's client.") from None


def sign(manifest: bytes, key: str) -> bytes:
    result = _ssh_keygen("sign", "-f", str(Path(key).expanduser().absolute()), message=manifest)
    if result.returncode:
        said = last_lines(result.stderr.decode(errors="replace"), 2)
        raise Invalid(f"cannot sign. Give a private key's path; load one that has a passphrase with ssh-add. {said}")
    return result.stdout


def is_by_one_of(signers: Sequence[str], manifest: bytes, signature: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "signers").write_text("".join(f"{_PRINCIPAL} {key}\n" for key in signers))
        Path(folder, "signature").write_bytes(signature)
        files = ("-f", f"{folder}/signers", "-s", f"{folder}/signature")
        return _ssh_keygen("verify", "-I", _PRINCIPAL, *files, message=manifest).returncode == 0


def require_trusted(manifest: bytes, folder: Path, settings: Settings) -> None:
    """`manifest` is the text that will be used, so that the file cannot change after the check."""
    digest = hashlib.sha256(manifest).hexdigest()
    if settings.bundle_checksum not in (None, digest):
        raise Invalid(
            f"has a {bundle.MANIFEST} whose SHA-256 is {digest}, and not slipway_bundle_checksum. That setting is the"
            " checksum of this one file, as the playbook bundle prints it, and not of the archive."
        )
    if not settings.bundle_signers:
        return
    if not (folder / bundle.SIGNATURE).is_file():
        raise Invalid("is not signed, and slipway_bundle_signers is set. Build it with slipway_bundle_signing_key.")
    if not is_by_one_of(settings.bundle_signers, manifest, (folder / bundle.SIGNATURE).read_bytes()):
        raise Invalid(
            "has no valid signature by a key of slipway_bundle_signers: it was changed after it was signed, or another"
            " key signed it. Do not use this bundle."
        )
