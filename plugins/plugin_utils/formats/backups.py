"""Parsers for the keys that encrypt backups, and for the command that carries one away."""

import re
import shlex
from typing import Any

from ..base.problems import Invalid
from . import ssh_keys, values

_PUBLIC_KEY = re.compile(r"age1[02-9ac-hj-np-z]{58}|ssh-(?:ed25519|rsa) [A-Za-z0-9+/]+=*")
_SHELL_SYNTAX = re.compile(r"[|&;]+|\d?[<>].*|\$\{?\d.*")
PLACEHOLDER = "{}"


def is_latest(backup_file: str | None) -> bool:
    return (backup_file or "").lower() == "latest"


def _recipients(value: Any) -> tuple[str, ...] | None:
    """Only the word `none` gives no keys. An empty list may be a template's slip, and decides nothing.

    No entry is quoted in an error, for it may be a private key.
    """
    text = ssh_keys.as_lines(value)
    if text.strip().lower() == "none" and value != [None]:
        return ()
    if "SECRET-KEY" in text.upper() or "PRIVATE KEY" in text:
        raise Invalid("holds a private key. Give the public one, which `age-keygen -y` prints.")
    if re.search(r"\bage1[a-z]+1[02-9ac-hj-np-z]{20}", text):
        raise Invalid(
            "holds a post-quantum or a plugin's key of age, which Slipway does not support. Give one that a plain"
            " `age-keygen` makes, or an SSH key."
        )
    text = ssh_keys.without_comments(text)
    if re.sub(r"[\s,'\"\[\]]", "", _PUBLIC_KEY.sub("", text)):
        raise Invalid(
            "has an entry that is not a whole public key. Give keys that start with age1, ssh-ed25519 or ssh-rsa."
        )
    return tuple(dict.fromkeys(_PUBLIC_KEY.findall(text))) or None


def _command(value: Any) -> tuple[str, ...]:
    try:
        words = list(map(values.flag_value, value)) if isinstance(value, list) else shlex.split(values.block(value))
    except ValueError as error:
        raise Invalid(f"is not a command ({error}). Give it as a list of words.") from None
    if pasted := re.search("[\u00a0\u200b\u2018\u2019\u201c\u201d\u202f]", " ".join(words)):
        raise Invalid(f"has U+{ord(pasted[0]):04X}, which only looks like a space or a quote. Retype the command.")
    if any(map(_SHELL_SYNTAX.fullmatch, words[:2] if words[1:2] == ["-c"] else words)):
        raise Invalid('runs with no shell. For one, write it as in: sh -c \'gzip <"$0" | ssh vault "cat >last"\'')
    return tuple(words)


RECIPIENTS = values.Kind("list, or `none`", _recipients, "raw")
COMMAND = values.Kind("command", _command, "raw")
