"""The few fields of certificates and of their requests that the timers read. Python's ssl cannot open either file."""

import base64
import calendar
import re
import time
from typing import NamedTuple

from ..shared import convergence

_VERSION = 0xA0
_EXTENSIONS = 0xA3
_ATTRIBUTES = 0xA0
_UTC_TIME = 0x17
_ALTERNATIVE_NAMES = bytes.fromhex("551d11")
_EXTENSION_REQUEST = bytes.fromhex("2a864886f70d01090e")


class _Value(NamedTuple):
    tag: int
    content: bytes


class Names(NamedTuple):
    """As they are encoded, which is enough to compare them."""

    subject: frozenset[tuple[bytes, bytes]]
    alternatives: frozenset[_Value]


def _values(data: bytes) -> list[_Value]:
    values = []
    at = 0
    while at < len(data):
        tag, length = data[at : at + 2]
        at += 2
        if length > 0x7F:
            size = length & 0x7F
            length = int.from_bytes(data[at : at + size], "big")
            at += size
        if at + length > len(data):
            raise ValueError("it is cut short")
        values.append(_Value(tag, data[at : at + length]))
        at += length
    return values


def _signed_fields(pem: str) -> list[_Value]:
    [block, *_] = re.findall(r"-----BEGIN [A-Z ]+-----([^-]+)-----END", pem)
    [whole] = _values(base64.b64decode(block))
    signed, _algorithm, _signature = _values(whole.content)
    return _values(signed.content)


def _certificate_fields(pem: str) -> list[_Value]:
    fields = _signed_fields(pem)
    return fields[1:] if fields[0].tag == _VERSION else fields


def _seconds(value: _Value) -> int:
    text = value.content.decode()
    century = ("20" if text < "50" else "19") if value.tag == _UTC_TIME else ""
    return calendar.timegm(time.strptime(century + text, "%Y%m%d%H%M%SZ"))


def validity(certificate: str) -> tuple[int, int]:
    _serial, _algorithm, _issuer, period, *_ = _certificate_fields(certificate)
    start, end = map(_seconds, _values(period.content))
    return start, end


def is_due(certificate: str, lifetime: float = float("inf")) -> bool:
    """`lifetime` is that of a new one."""
    start, end = validity(certificate)
    return convergence.is_renewal_due(end - time.time(), min(end - start, lifetime))


def _names(subject: _Value, extension_lists: list[_Value]) -> Names:
    pairs = [_values(pair.content) for group in _values(subject.content) for pair in _values(group.content)]
    alternatives: list[_Value] = []
    for extension in (extension for listed in extension_lists for extension in _values(listed.content)):
        kind, *_, content = _values(extension.content)
        if kind.content == _ALTERNATIVE_NAMES:
            [names] = _values(content.content)
            alternatives += _values(names.content)
    return Names(frozenset((kind.content, text.content) for kind, text in pairs), frozenset(alternatives))


def certified_names(certificate: str) -> Names:
    _serial, _algorithm, _issuer, _period, subject, *rest = _certificate_fields(certificate)
    return _names(subject, [listed for field in rest if field.tag == _EXTENSIONS for listed in _values(field.content)])


def requested_names(request: str) -> Names:
    _version, subject, _key, *rest = _signed_fields(request)
    attributes = [
        _values(each.content) for field in rest if field.tag == _ATTRIBUTES for each in _values(field.content)
    ]
    extensions = [values for kind, values in attributes if kind.content == _EXTENSION_REQUEST]
    return _names(subject, [listed for values in extensions for listed in _values(values.content)])
