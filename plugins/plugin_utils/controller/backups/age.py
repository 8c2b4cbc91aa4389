"""The `age` format, through pyrage. Only those who encrypt backups need that library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...base import libraries
from ...base.problems import Invalid
from .. import user_files

MARK = b"age-encryption.org/v1\n"


def recipients(keys: Sequence[str]) -> list[Any]:
    age = libraries.load("pyrage")
    parsed = []
    for key in keys:
        try:
            parsed.append((age.ssh if key.startswith("ssh-") else age.x25519).Recipient.from_str(key))
        except age.RecipientError:
            raise Invalid(f"holds {key:.70}, which is mistyped, or too weak. Copy it again.") from None
    return parsed


def _identities(given: str) -> list[Any]:
    age = libraries.load("pyrage")
    is_text = "AGE-SECRET-KEY-" in given or "PRIVATE KEY" in given
    try:
        text = given if is_text else user_files.read_text(Path(given.strip()).expanduser())
        if "PRIVATE KEY" in text:
            return [age.ssh.Identity.from_buffer(f"{text.strip()}\n".encode())]
        return [age.x25519.Identity.from_str(word) for word in text.split() if word.startswith("AGE-SECRET-KEY-")]
    except (Invalid, age.IdentityError):
        raise Invalid(
            "is encrypted, and slipway_backup_identity is neither a private key with no passphrase, nor a file of one."
        ) from None


def encrypt(plain: bytes, passphrase: str | None, keys: Sequence[str]) -> tuple[bytes, str]:
    """The encrypted bytes, and an identity with which they can be read back. Nothing keeps that identity."""
    age = libraries.load("pyrage")
    # The format takes a passphrase only alone.
    if passphrase:
        return age.passphrase.encrypt(plain, passphrase), ""
    own = age.x25519.Identity.generate()
    return age.encrypt(plain, [*recipients(keys), own.to_public()]), str(own)


def decrypt(sealed: bytes, passphrase: str | None, identity: str | None) -> bytes:
    has_passphrase = sealed.startswith(MARK + b"-> scrypt ")
    name, secret = ("passphrase", passphrase) if has_passphrase else ("identity", identity)
    if not secret:
        raise Invalid(f"is encrypted. Give its {name} in slipway_backup_{name}.")
    age = libraries.load("pyrage")
    try:
        return bytes(
            age.passphrase.decrypt(sealed, secret) if has_passphrase else age.decrypt(sealed, _identities(secret))
        )
    except (age.DecryptError, OSError) as error:
        raise Invalid(f"is damaged, or slipway_backup_{name} is wrong ({error}).") from None
