"""Taking secrets out of text that leaves the hosts: those that the settings hold, and all that looks like one."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from ipaddress import IPv4Network, IPv6Network
from typing import Any
from urllib.parse import quote, unquote

from ...module_utils.shared import layout
from ...module_utils.shared.version import Version
from ..settings.table import PREFIX, TABLE, Settings

HIDDEN = "(hidden)"
_SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|pass\b|secret|token|credentials?|authorization|\bauth\b"
    r"|key-data|(?:api|access|private)[-_.]?key)"
)
_IS_SECRET_NAME = re.compile(_SECRET_NAME, re.IGNORECASE)
_LOGIN = re.compile(r"://([^/\s]*)@")
_QUOTED = r"""\\"(?:[^"\\\n]|\\\\.)*\\"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_ASSIGNMENT = rf"""{_SECRET_NAME}\\?["']?(?:=| = |: |:(?=\\?"))(?!true\b|false\b)"""
# Each keeps its first group.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
        r"()AGE-SECRET-KEY-\w+",
        # A JSON web token, and a bootstrap token.
        r"()\beyJ[\w-]+\.[\w.-]+",
        r"(\b[a-z0-9]{6}\.)[a-z0-9]{16}\b",
        r"(://)[^/\s]*(?=@)",
        r"(?i)(\b(?:bearer|basic) )[\w.~+/=-]{8,}",
        # The kubelet prints the whole spec of a container that does not start, with its arguments and variables.
        r"(&Container\{Name:[\w-]*,).*",
        # A variable of a pod, in YAML.
        rf"(?i)(name: \S*{_SECRET_NAME}\S*\s+value: ).*",
        # An argument of a pod that follows its flag.
        rf"(?im)(^ *- -[\w.-]*{_SECRET_NAME}\n *- )[^-].*",
        # A flag or a key whose name ends in such a word. In a file its value is the rest of the line.
        rf"(?im)(^[ \t-]*[\w.-]*{_ASSIGNMENT}).+",
        rf"(?i)({_ASSIGNMENT})(?:{_QUOTED}|[\"'].*|\S+)",
    )
]
# With the further lines of a block of text.
_POD_VARIABLE = re.compile(r"(?m)^( *)(- )?value:.*(?:\n\1(?(2)  ) +.*)*")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}")
# Any shorter text would be found all over a log.
_SHORTEST = 4
_SHORTEST_UNNAMED = 8
# These are secret only for the login that their address may hold, or for single values in them.
_PARTLY_SECRET = (
    "bundle",
    "mirror",
    "http_proxy",
    "https_proxy",
    "karmada_crds",
    "registries",
    "addons",
    "cloud_manifest",
)


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text and number, with the name that it stands under."""
    if is_dataclass(value):
        for each in fields(value):
            yield from _leaves(getattr(value, each.name), each.name)
    elif isinstance(value, Mapping):
        for key, entry in value.items():
            is_variable = key == "value" and "name" in value
            inherited = name if _IS_SECRET_NAME.search(name) else str(key)
            yield from _leaves(entry, str(value["name"]) if is_variable else inherited)
    elif isinstance(value, (list, tuple)):
        for entry in value:
            yield from _leaves(entry, name)
    elif isinstance(value, (str, int)) and not isinstance(value, bool):
        yield name, str(value)


def _named_secrets(value: Any) -> Iterator[str]:
    for name, text in _leaves(value):
        yield from (login.partition(":")[2] or login for login in _LOGIN.findall(text))
        # Names such as `secretName` and `token-auth-file` point to a secret, and hold none.
        if _IS_SECRET_NAME.search(name) and not re.search(r"(?i)(name|file|path|ref|mode)$", name):
            yield text


def whole(value: Any) -> Iterator[str]:
    """For data in which any value may be a secret, whatever its name, such as a chart's values."""
    yield from _named_secrets(value)
    for _, text in _leaves(value):
        for line in text.splitlines():
            # The value of an INI file's line is what a log would repeat.
            parts = {line.strip(), line.partition("=")[2].strip(" \"'")}
            yield from (part for part in parts if len(part) >= _SHORTEST_UNNAMED)


def secrets_in(settings: Settings, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        value = getattr(settings, name)
        yield from whole(value) if TABLE[name].secret and name not in _PARTLY_SECRET else _named_secrets(value)
    yield from filter(None, [settings.backup_passphrase])


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        plain = {form for secret in secrets for form in (secret, unquote(secret)) if len(form) >= _SHORTEST}
        encoded = {base64.b64encode(secret.encode()).decode().rstrip("=") for secret in plain}
        escaped = {form for secret in plain for form in (quote(secret, safe=""), secret.replace('"', r"\""))}
        self._known = sorted(plain | encoded | escaped, key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, HIDDEN)
        for pattern in _PATTERNS:
            text = pattern.sub(rf"\1{HIDDEN}", text)
        return _BASE64.sub(_hidden_if_random, text)

    def file(self, path: str, text: str) -> str:
        """A variable of a static pod may be a secret, whatever its name."""
        is_manifest = layout.MANIFESTS_DIR.lstrip("/") in path
        return self.text(_POD_VARIABLE.sub(rf"\1\2value: {HIDDEN}", text) if is_manifest else text)


def _hidden_if_random(found: re.Match[str]) -> str:
    """A digest has no capitals, and a path or a name seldom has capitals and digits all through."""
    text = found[0]
    return HIDDEN if sum(map(str.isupper, text)) > len(text) / 6 and any(map(str.isdigit, text)) else text


def _shape(value: Any) -> Any:
    """Free text may hold anything, so only its names, numbers and switches are shown."""
    if is_dataclass(value):
        return {each.name: _shape(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): HIDDEN if _IS_SECRET_NAME.search(str(key)) else _shape(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_shape, value))
    return value if value is None or isinstance(value, (bool, int, float)) else HIDDEN


def _shown(name: str, value: Any, redactor: Redactor) -> Any:
    if name == "addons":
        return [addon.name for addon in value]
    if TABLE[name].secret or "\n" in str(value):
        return HIDDEN
    if isinstance(value, (list, tuple)) and all(isinstance(each, (str, IPv4Network, IPv6Network)) for each in value):
        return [redactor.text(str(each)) for each in value]
    is_version = isinstance(value, Version)
    return (
        _shape(value)
        if isinstance(value, (Mapping, list, tuple, int)) and not is_version
        else redactor.text(str(value))
    )


def shown_settings(settings: Settings, base: Settings, redactor: Redactor) -> dict[str, Any]:
    """Those that differ from `base`."""
    differing = (name for name in TABLE if getattr(settings, name) != getattr(base, name))
    return {PREFIX + name: _shown(name, getattr(settings, name), redactor) for name in differing}
