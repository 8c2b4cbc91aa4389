"""General parsers for settings as people type them: in YAML, in INI inventories and after -e."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import Any

from ..base.problems import Invalid, did_you_mean
from ..base.yaml_text import MAX_TEXT, MAX_VALUES, MOST_LEVELS, TOO_DEEP, as_go_reads, from_yaml, too_large

_CURLY_QUOTES = frozenset("\u2018\u2019\u201a\u201c\u201d\u201e")
_PATH = re.compile(r"([.~]*/|\w:\\)[^\n=:{]+|[-\w./]+\.(ya?ml|json|toml|conf|cfg|ini|csv|txt|crt|pem|j2)")
_IS_PATH = "looks like a path, and must be the text. To read a file, use \"{{ lookup('file', 'PATH') }}\"."
_UNSEEN = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u200b\u2028\u2029\u2060\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Kind:
    """A setting's type: its name in the reference, its type for ansible-doc, and its parser."""

    name: str
    parse: Callable[[Any], Any]
    ansible_type: str = "str"
    # One line is the path of a file on the controller, whose text the parser gets.
    in_file: bool = False
    # Elsewhere a blank value means the default. Where that would pick another thing to change, it is an error.
    may_be_blank: bool = True


def check_size(value: Any, most_text: int = MAX_TEXT, most_values: int = MAX_VALUES) -> None:
    """The count stops at the limit, so a few lines of YAML aliases that stand for gigabytes cost nothing."""
    pending = [(value, 0)]
    count = 0
    length = 0
    while pending:
        entry, level = pending.pop()
        inner = entry.values() if isinstance(entry, Mapping) else entry if isinstance(entry, (list, tuple)) else ()
        texts = [entry] if isinstance(entry, str) else entry if isinstance(entry, Mapping) else ()
        count += len(inner)
        length += sum(len(each) for each in texts if isinstance(each, str))
        if level > MOST_LEVELS:
            raise Invalid(TOO_DEEP)
        if count > most_values or length > most_text:
            raise too_large(most_text, most_values)
        pending += ((child, level + 1) for child in inner)


def as_written(value: Any, *, is_setting: bool = False) -> Any:
    """With text again for the keys and the dates that Ansible's YAML has read as something else."""
    if isinstance(value, dict):
        # A setting's own keys may be such as the benchmark's control 2.1.
        keys = (str(key) if is_setting and isinstance(key, float) else _key(key) for key in value)
        by_text = dict(zip(keys, map(as_written, value.values()), strict=True))
        if len(by_text) < len(value):
            raise Invalid("has one key both with quotes and without, and the first would be lost. Keep one.")
        return by_text
    if isinstance(value, list):
        return list(map(as_written, value))
    if isinstance(value, datetime) and value.tzinfo is None:
        raise Invalid(f"has a time on {value:%Y-%m-%d} that YAML read as a date, and not as text. Put it in quotes.")
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, date) else value


def _key(key: Any) -> str:
    if key is None or isinstance(key, (bool, float)):
        raise Invalid(f"has a key that YAML read as {str(key).lower()}, as it does on, no and 1.10. Put it in quotes.")
    return str(as_written(key))


def _uncommented(raw: str) -> str:
    if re.search(r"\s[#;]", raw):
        raise Invalid("ends in a comment, which an INI inventory keeps in the value. Put it on a line of its own.")
    return raw


def text(value: Any) -> str:
    if isinstance(value, bool):
        raise Invalid("was read as true or false, not as text. Put it in quotes.")
    if isinstance(value, float):
        raise Invalid("was read as a number, which loses zeros: 1.30 becomes 1.3. Put it in quotes.")
    if not isinstance(value, (str, int)):
        raise Invalid("must be one piece of text, not a list or a mapping.")
    return _plain(_uncommented(str(value).strip()))


def _plain(typed: str) -> str:
    """What a word processor, a chat or a web page adds to text that is copied from it."""
    if typed[:1] in _CURLY_QUOTES or typed[-1:] in _CURLY_QUOTES:
        raise Invalid("has a curly quote, which would be part of the value. Retype the quotes.")
    if unseen := _UNSEEN.search(typed):
        name = "a line break" if unseen[0] in "\r\n" else f"the invisible character U+{ord(unseen[0]):04X}"
        raise Invalid(f"has {name} inside it. Take that out.")
    return typed


def matching(pattern: str, complaint: str) -> Callable[[Any], str]:
    """A parser of text that must match the pattern as a whole."""

    def parse(value: Any) -> str:
        if not re.fullmatch(pattern, text(value)):
            raise Invalid(complaint)
        return text(value)

    return parse


def boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise Invalid("must be true or false.")
    return word in ("true", "yes", "on", "1")


def whole_number(low: int, high: int) -> Kind:
    def parse(value: Any) -> int:
        digits = str(value).strip()
        if not re.fullmatch(r"[0-9]+", digits) or not low <= int(digits) <= high:
            raise Invalid(f"must be a whole number from {low} to {high}.")
        return int(digits)

    return Kind("number", parse, "int")


def one_of(*choices: str) -> Kind:
    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        match = next((choice for choice in choices if choice.lower() == word), None)
        if match is None:
            raise Invalid(f"is not a choice.{did_you_mean(word, choices)} Choose from: {', '.join(choices)}.")
        return match

    return Kind(" \\| ".join(f"`{choice}`" for choice in choices), parse)


def documents(value: Any) -> list[Any]:
    """The entries of a list, of which any may be YAML text with several documents or a list of its own."""
    if isinstance(value, str):
        loaded = from_yaml(value)
        return [entry for item in loaded for entry in (documents(item) if isinstance(item, list) else [item])]
    return [entry for item in value for entry in documents(item)] if isinstance(value, list) else [value]


def record(value: Any, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    """An entry of a list: a mapping with only these keys."""
    keys = (*required, *optional)
    if not isinstance(value, dict):
        raise Invalid(f"has an entry that is not a mapping. Its keys are {', '.join(keys)}.")
    for key in map(str, value):
        if key not in keys:
            raise Invalid(f"has an entry with the key {key}.{did_you_mean(key, keys)} The keys are {', '.join(keys)}.")
    if missing := [key for key in required if value.get(key) in (None, "")]:
        raise Invalid(f"has an entry with no {missing[0]}. Add it.")
    return {key: entry for key, entry in value.items() if entry is not None}


def items(value: Any) -> list[Any]:
    """A list, or text with commas or spaces. Empty entries are dropped."""
    if isinstance(value, str):
        stripped = _uncommented(value.strip())
        if re.match(r"(\[\s*)?\{", stripped):
            return [entry for doc in from_yaml(stripped) for entry in (doc if isinstance(doc, list) else [doc])]
        if stripped.startswith("[") and stripped.endswith("]"):
            stripped = stripped[1:-1]
        found = [word.strip("'\"") for word in re.split(r"[,\s]+", stripped) if word.strip("'\"")]
    elif isinstance(value, (list, tuple)):
        found = [item for entry in value if entry is not None for item in items(entry)]
    else:
        return [value]
    check_size(found)
    return found


def list_of(name: str, parse: Callable[[Any], Any]) -> Kind:
    def parse_all(value: Any) -> tuple[Any, ...]:
        parsed = []
        for entry in items(value):
            try:
                parsed.append(parse(entry))
            except Invalid as error:
                raise Invalid(f"holds {entry!r:.200}, which {error}") from None
        return tuple(dict.fromkeys(parsed))

    return Kind(name, parse_all, "raw")


def mapping(value: Any) -> dict[str, Any]:
    """A mapping, or the same as YAML or JSON text."""
    if isinstance(value, str):
        documents = from_yaml(value)
        value = documents[0] if len(documents) == 1 else None
    if not isinstance(value, dict):
        raise Invalid("must be a mapping, such as {name: value}.")
    return {str(key): entry for key, entry in value.items()}


def of_chart(value: Any) -> dict[str, Any]:
    """A mapping, or YAML text as helm reads it."""
    if not isinstance(value, str):
        return mapping(value)
    first, *others = as_go_reads(value) or [{}]
    if others:
        raise Invalid("has several documents, of which some releases of helm read only the first. Merge them.")
    return mapping(first if isinstance(first, dict) else None)


def flag_value(value: Any) -> str:
    """A value as a command line or a label spells it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (dict, list)):
        raise Invalid(f"has the value {value!r} where one piece of text belongs.")
    # A vault, a file or a block of YAML ends it with a line break.
    return "" if value is None else _plain(str(value).strip("\r\n"))


def pairs(value: Any) -> dict[str, Any]:
    """A mapping, or `name=value` entries as a list or with commas."""
    if isinstance(value, dict) or (isinstance(value, str) and re.match(r"\s*(\{|[^=\s]+:\s)", value)):
        return mapping(value)
    parsed: dict[str, Any] = {}
    for entry in items(value):
        if not isinstance(entry, dict) and "=" not in str(entry):
            raise Invalid(f"holds {entry!r}, which is not name=value.")
        for name, given in (mapping(entry) if isinstance(entry, dict) else dict([entry.split("=", 1)])).items():
            if parsed.get(name, given) != given:
                raise Invalid(f"gives {name} two values, and the first would be lost. Keep one.")
            parsed[name] = given
    return parsed


_SECONDS = {"y": 365 * 86400, "d": 86400, "h": 3600, "min": 60, "m": 60, "s": 1}
_UNIT_WORDS = {"year": "y", "day": "d", "hour": "h", "minute": "min", "second": "s"}


def duration(value: Any) -> timedelta:
    raw = re.sub(r"(year|day|hour|minute|second)s?", lambda word: _UNIT_WORDS[word.group(1)], str(value).lower())
    raw = raw.replace(" ", "")
    if re.fullmatch(r"[0-9]+m", raw):
        raise Invalid("could mean minutes or months. Write minutes as `min`, and months as days: `180d`.")
    if not re.fullmatch(r"([0-9]{1,10}(y|d|h|min|m|s))+", raw):
        raise Invalid("is not a duration. Give a number and a unit, such as 10y, 90d, 12h, 30min or 45s.")
    seconds = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"([0-9]+)(y|d|h|min|m|s)", raw))
    if not 0 < seconds <= 36525 * 86400:
        raise Invalid("must be more than zero, and at most 100 years.")
    return timedelta(seconds=seconds)


def seconds(value: Any) -> int:
    raw = str(value).strip()
    return int(duration(re.sub(r"^([0-9]+)m$", r"\1min", f"{raw}s" if raw.isdigit() else raw)).total_seconds())


def batch(value: Any) -> str:
    size = str(value).replace(" ", "")
    if not re.fullmatch(r"[1-9][0-9]*|(100|[1-9][0-9]?)%", size):
        raise Invalid("must be a number of hosts, or a share such as 20%.")
    return size


def calendar(value: Any) -> str | None:
    """One of systemd's calendar times, or None for never."""
    if str(value).strip().lower() in ("never", "none", "false", "no", "off"):
        return None
    if isinstance(value, int) and not isinstance(value, bool):
        raise Invalid("was read as a number, as YAML reads 3:30. Put it in quotes.")
    when = "daily" if value is True else text(value)
    if len(when.split()) >= 5 or not re.fullmatch(r"[-\w*:,./~+ ]+", when):
        raise Invalid("is not one of systemd's calendar times. Write one such as daily, or Sun 03:30; not as for cron.")
    return when


def passphrase(value: Any) -> str:
    if not isinstance(value, str):
        raise Invalid("was not read as text. Put it in quotes.")
    # A vault or a file ends it with a line break.
    return value.rstrip("\r\n")


def strategy(value: Any) -> str:
    if text(value).endswith(("free", "host_pinned")):
        raise Invalid("lets hosts run ahead of each other, and the masters must go in step. Use linear.")
    return text(value)


def block(value: Any) -> str:
    """A whole file's text."""
    if not isinstance(value, str):
        raise Invalid("must be text.")
    return trimmed(value.removeprefix("\ufeff").replace("\r\n", "\n")) + "\n"


def trimmed(lines: str) -> str:
    """Where all lines are indented, the first must stay so."""
    first, *others = [line for line in lines.splitlines() if line.strip()] or [""]
    indent = first[: len(first) - len(first.lstrip())]
    of_first_document = list(takewhile(lambda line: not line.startswith("---"), others))
    is_indented = others and all(line.startswith(indent) or line.lstrip().startswith("#") for line in of_first_document)
    return (indent if is_indented else "") + lines.strip()


def file_text(value: Any) -> str:
    """The text of a file of any form, which may be one word."""
    if _PATH.fullmatch(block(value).strip()):
        raise Invalid(_IS_PATH)
    return block(value)


def configuration(value: Any) -> str:
    if re.fullmatch(r"[^\n{[=:]*", block(value).strip()):
        raise Invalid(_IS_PATH)
    return file_text(value)


def pem(value: Any) -> str:
    if re.search("[\0\ufffd\udc80-\udcff]", block(value)) and "-----BEGIN " not in value:
        raise Invalid(
            "is DER, or PEM that was saved as UTF-16. Convert it with `openssl x509 -inform der`, or save it as UTF-8."
        )
    if "-----BEGIN " not in block(value):
        raise Invalid("is not PEM text. To read a file, use \"{{ lookup('file', 'PATH') }}\".")
    rest = re.sub(r"-----BEGIN ([A-Z0-9 ]+)-----(?:[^-]|-(?!----))*-----END \1-----", "", block(value))
    is_cut_at_a_start = "-----BE".startswith(block(value).splitlines()[-1])
    if is_cut_at_a_start or re.search(r"(?m)-----(BEG|END)|^[A-Za-z0-9+/]{64}$", rest):
        raise Invalid("has a PEM block that is cut short, and would be dropped. Copy the whole file again.")
    return block(value).lstrip()


TEXT = Kind("text", text)
PATH = Kind("path", text)
BOOLEAN = Kind("true \\| false", boolean, "bool")
DURATION = Kind("duration", duration)
SECONDS = Kind("seconds", seconds)
SECONDS_OR_ZERO = Kind("seconds", lambda value: 0 if str(value).strip() in ("0", "0s") else seconds(value))
BATCH = Kind("number or share", batch)
CALENDAR = Kind("calendar time, or `never`", calendar)
PASSPHRASE = Kind("text", passphrase)
STRATEGY = Kind("text", strategy)
CONFIGURATION = Kind("text", configuration)
PEM = Kind("PEM text", pem)
MAPPING = Kind("mapping", mapping, "raw")
CHART_VALUES = Kind("mapping", of_chart, "raw")
WORDS = list_of("list", text)
