"""Reading a text file that a setting names."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

from ..base import yaml_text
from ..base.problems import Invalid

# Each task sets this to Ansible's own, which has the run's vault passwords.
VAULT: ContextVar[Callable[[bytes], bytes]] = ContextVar("vault")
_OTHER_SEALS = {
    "SOPS": rb"(?s).*ENC\[AES256_GCM,data:",
    "git-crypt": rb"\0GITCRYPT",
    "age": rb"age-encryption\.org/|-----BEGIN AGE ENCRYPTED",
    "OpenPGP": rb"-----BEGIN PGP MESSAGE",
}


def read_text(path: Path, limit: int = yaml_text.MAX_TEXT) -> str:
    try:
        if path.stat().st_size > limit:
            raise Invalid(f"is over the limit of {limit >> 20} MiB. Split it.")
        text = _opened(path.read_bytes(), path).decode("utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot be read from {path.absolute()} on the controller: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"is not UTF-8 in {path}. Save it so.") from None
    return re.sub(r"\r\n?", "\n", text)


def _opened(content: bytes, path: Path) -> bytes:
    vaulted = content.removeprefix(b"\xef\xbb\xbf")
    if vaulted.startswith(b"$ANSIBLE_VAULT;"):
        try:
            return VAULT.get()(vaulted)
        except (LookupError, ValueError):
            text = f"is encrypted with Ansible Vault in {path}, and the run lacks its password. Give that."
            raise Invalid(text) from None
    for program, sign in _OTHER_SEALS.items():
        if re.match(sign, content):
            raise Invalid(f"is encrypted with {program} in {path}. Decrypt it first, or use Ansible Vault.")
    if content.startswith(b"version https://git-lfs"):
        raise Invalid(f"is only a pointer of Git LFS in {path}. Run `git lfs pull`.")
    return content
