"""Quotes and templates turn numbers into text, and their absence text into numbers. Go takes neither."""

import re
from collections.abc import Mapping
from typing import Any

from ..base.problems import Invalid
from . import values

_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
_QUANTITY = rf"\+?{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?"
_SHARE = r"(0*100(\.0*)?|0*[0-9]{0,2}(\.[0-9]*)?)%"
# The types that are text of some form.
_FORMS = {
    "text": r"(?s).*",
    "duration": rf"[-+]?(0|({_NUMBER}(ns|us|µs|ms|s|m|h))+)",
    "quantity": _QUANTITY,
    "threshold": f"{_QUANTITY}|{_SHARE}",
    "share": _SHARE,
}
_NOUNS = {
    "text": "one piece of text",
    "duration": "a duration such as 90s or 24h",
    "quantity": "a quantity such as 500m, 750Mi or 2G",
    "threshold": "a quantity such as 750Mi, or a share such as 10%",
    "share": "a share such as 50%",
    "whole": "a whole number",
    "number": "a number",
    "switch": "true or false",
    "list": "a list",
}


def by_name(table: Mapping[str, str]) -> dict[str, str]:
    """From the names that have each type."""
    return {name: wanted for wanted, names in table.items() for name in names.split()}


def convert(wanted: str, path: str, value: Any) -> Any:
    if wanted == "any" or (wanted == "list" and isinstance(value, list)):
        return value
    if isinstance(value, (str, int, float)):
        word = values.flag_value(value)
        if wanted in _FORMS and re.fullmatch(_FORMS[wanted], word):
            return word
        if wanted == "list":
            return values.items(word)
        if wanted in ("whole", "number") and re.fullmatch(r"-?[0-9]{1,18}", word):
            return int(word)
        if wanted == "whole" and re.fullmatch(r"-?[0-9]{1,18}\.0+", word):
            return int(word.partition(".")[0])
        if wanted == "number" and re.fullmatch(r"-?[0-9]{1,18}\.[0-9]{1,18}", word):
            return float(word)
        if wanted == "switch" and word.lower() in ("true", "false", "yes", "no"):
            return values.boolean(word)
    raise Invalid(f"has {value!r:.100} for {path}, which must be {_NOUNS[wanted]}.")
