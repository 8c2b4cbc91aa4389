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
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_NOUNS = {
    "text": "one piece of text",
    "duration": "a duration such as 90s or 24h",
    "quantity": "a quantity such as 500m, 750Mi or 2G",
    "threshold": "a quantity such as 750Mi, or a share such as 10%",
    "share": "a share such as 50%",
    "whole": "a whole number",
    "count": "a whole number that is not negative",
    "number": "a number",
    "switch": "true or false",
    "list": "a list",
}


def by_name(table: Mapping[str, str]) -> dict[str, str]:
    """From the names that have each type."""
    return {name: wanted for wanted, names in table.items() for name in names.split()}


def require_quantities(amounts: Any, name: str) -> None:
    """For the `limits` or `requests` of a container's resources."""
    for resource, amount in amounts.items() if isinstance(amounts, dict) else ():
        if isinstance(amount, str):
            convert("quantity", f"{name}.{resource}", amount)


def seconds(duration: str) -> float:
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(rf"{_NUMBER}([a-zµ]+)", duration))


def convert(wanted: str, path: str, value: Any) -> Any:
    if wanted == "any" or (wanted == "list" and isinstance(value, list)):
        return value
    if isinstance(value, (str, int, float)):
        word = values.flag_value(value)
        if wanted in _FORMS and re.fullmatch(_FORMS[wanted], word):
            return word
        if wanted == "list":
            return values.items(word)
        if wanted == "number" and re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]{1,18})?", word):
            return float(word) if "." in word else int(word)
        digits = word.removeprefix("-") if wanted == "whole" else word
        if wanted in ("whole", "count") and re.fullmatch(r"[0-9]{1,18}(\.0+)?", digits):
            return int(word.partition(".")[0])
        if wanted == "switch" and word.lower() in ("true", "false", "yes", "no"):
            return values.boolean(word)
    raise Invalid(f"has {value!r:.100} for {path}, which must be {_NOUNS[wanted]}.")
