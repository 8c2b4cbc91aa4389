"""Lists of SSH public keys, as people paste them. No entry is quoted in an error, for it may be a private key."""

import re
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from ..base.problems import Invalid
from . import values

_TYPE = r"(?:ssh|ecdsa|sk)-[-\w@.]+"
_KEY = re.compile(rf"{_TYPE} [A-Za-z0-9+/]+=*")


def as_lines(value: Any) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value)


def without_comments(keys: str) -> str:
    """Whole lines, and what follows an SSH key up to the next key: YAML's `>` folds several keys into one line."""
    keys = keys.removeprefix("\ufeff").strip()
    if keys.startswith("#") and "\n" not in keys:
        raise Invalid("is one line that begins as a comment. Give each key and comment a line, as with YAML's |.")
    comment = rf"""(?:[ \t]+(?!['"]?(?:{_TYPE} AAAA|age1\w{{20}}))[^\s,]+)*"""
    return re.sub(rf"(?m)^\s*#.*|({_TYPE} [^\s,]+){comment}", r"\1", keys)


def _signers(value: Any) -> tuple[str, ...]:
    text = as_lines(value)
    if "PRIVATE KEY" in text:
        raise Invalid("holds a private key. Give the public one, which is the text of its .pub file.")
    text = without_comments(text)
    keys = tuple(dict.fromkeys(_KEY.findall(text)))
    # With no key, any bundle would pass.
    if not keys or re.sub(r"[\s,'\"\[\]]", "", _KEY.sub("", text)):
        raise Invalid("must list SSH public keys, each as the text of its .pub file, and not as a path.")
    for number, key in enumerate(keys, 1):
        try:
            load_ssh_public_key(key.encode())
        except UnsupportedAlgorithm:
            continue  # ssh-keygen knows more kinds, such as those of security keys.
        except ValueError:
            raise Invalid(f"has a key (number {number}) that is cut short or damaged. Copy it again.") from None
    return keys


SIGNERS = values.Kind("list", _signers, "raw", may_be_blank=False)
