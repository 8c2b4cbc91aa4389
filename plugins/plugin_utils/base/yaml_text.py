"""The one reader and writer of YAML. Kubernetes uses a port of libyaml, so libyaml takes the same syntax."""

import itertools
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from .problems import Invalid

# Far above real use: etcd takes no object of more than 1.5 MiB.
MAX_TEXT = 1 << 20
MAX_VALUES = 50_000
MOST_LEVELS = 40
# More could not even be counted within a few seconds.
_MOST_IN_ALL = 1_600_000
TOO_DEEP = f"is nested more than {MOST_LEVELS} levels deep, which is the limit. Flatten it."
# What Go reads as a boolean or a number, once it has dropped any underscores, and PyYAML as text.
_NOT_TEXT_TO_GO = re.compile(
    r"[yn]|[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[-+]?[01]+|(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?)", re.I
)
_TEXT = "tag:yaml.org,2002:str"
_FOR_GO = "!go"
_ESCAPED_PAIR = re.compile(r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.I)
_NO_BREAK = "it has a no-break space, as text from a web page does. Retype its spaces"
# What makes a line fail, and is hard to see in it.
_PASTED = {
    r" *\t": "a tab indents it. Use spaces",
    r"\s*```": "it is a Markdown fence. Take the fences out",
    r".*\xa0": _NO_BREAK,
}
# Where YAML needs a space, it takes a no-break space for text, and may fail only some lines later, or never.
_NO_BREAK_AS_SYNTAX = re.compile(r"(?m)^ *(?:- +)?(?:-|[\w./-]+:)?\xa0")


def too_large(most_text: int, most_values: int) -> Invalid:
    return Invalid(f"is over the limit of {most_values:,} values and {most_text >> 20} MiB of text. Shorten it.")


class _Loader(yaml.CSafeLoader):
    """Reads keys, dates, times such as 22:30, and a lone `=` as the text that they are to Kubernetes."""

    # Whether it refuses what is valid YAML to Go, and most likely a slip.
    is_strict = True

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)
        if self.is_strict and value and "\xa0" in value and implicit[0] and _NO_BREAK_AS_SYNTAX.match(value):
            raise ValueError
        is_text = tag.endswith((":timestamp", ":value")) or (tag.endswith((":int", ":float")) and ":" in value)
        return _TEXT if is_text else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        self.flatten_mapping(node)
        for key, _ in node.value:
            key.tag = _TEXT if isinstance(key, yaml.ScalarNode) else key.tag
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class Unquoted:
    """A number or a switch, unless it stands where only text can."""

    text: str
    meaning: Any


class _GoLoader(_Loader):
    """Also reads y, n, 0o440 and 1e3 as kubectl and helm do."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        is_bare_text = tag == _TEXT and implicit[0] and value and value[0] != "_"
        return _FOR_GO if is_bare_text and _NOT_TEXT_TO_GO.fullmatch(value[0] + value[1:].replace("_", "")) else tag

    def construct_for_go(self, node: yaml.ScalarNode) -> Any:
        word = node.value.replace("_", "").lower()
        if word[0] in "yn":
            return {"y": True, "n": False}.get(node.value.lower(), node.value)
        if re.match(r"[-+]?0[xob]", word):
            return int(word, 0) if re.fullmatch(r"[-+]?0(x\w{1,16}|[ob]\d+)", word) else node.value
        number = float(word)
        if math.isinf(number):
            return node.value
        return int(number) if number.is_integer() and abs(number) < 1e21 else number


class _LenientLoader(_GoLoader):
    is_strict = False


class _SpellingLoader(_GoLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        return Unquoted(node.value, value) if isinstance(value, (int, float)) else value


_GoLoader.add_constructor(_FOR_GO, _GoLoader.construct_for_go)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """Text that would be read as something else is quoted."""
        tag: str = super().resolve(kind, value, implicit)
        is_bare_text = kind is yaml.ScalarNode and implicit[0] and tag == _TEXT
        return "!" if is_bare_text and _NOT_TEXT_TO_GO.fullmatch(value.replace("_", "")) else tag


class Template(str):
    """Text that Ansible is meant to template."""


class _VariablesDumper(_Dumper):
    def represent_text(self, text: str) -> Any:
        is_like_template = not isinstance(text, Template) and re.search(r"\{[{%#]", text)
        return self.represent_scalar("!unsafe" if is_like_template else _TEXT, str(text), "|" if "\n" in text else None)


_VariablesDumper.add_representer(str, _VariablesDumper.represent_text)
_VariablesDumper.add_representer(Template, _VariablesDumper.represent_text)


def to_variables(variables: Mapping[str, Any]) -> str:
    """YAML for Ansible and a person to read. All text stays text."""
    return yaml.dump(variables, Dumper=_VariablesDumper, sort_keys=False, allow_unicode=True, width=120)


def to_yaml(*documents: Mapping[str, Any], sort_keys: bool = False) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True)


def from_yaml(source: str | bytes, scale: int = 1) -> list[Any]:
    """The documents that are not empty. `scale` widens the limits."""
    return _load(source, scale, _Loader)


def as_go_reads(source: str | bytes, scale: int = 1) -> list[Any]:
    """For a file that was written for kubectl or helm."""
    return _load(source, scale, _GoLoader)


def as_helm_accepts(source: str | bytes, scale: int = 1) -> list[Any]:
    """For a chart's files and its output, which the user cannot correct. Of a repeated key the last counts."""
    return _load(source, scale, _LenientLoader)


def with_spellings(source: str, scale: int = 1) -> list[Any]:
    """As Go reads it, with each number and switch as an `Unquoted`."""
    return _load(source, scale, _SpellingLoader)


def _load(source: str | bytes, scale: int, loader: type[_Loader]) -> list[Any]:
    try:
        if isinstance(source, str) and re.match(r"\s*[\[{]\s*[\[{\"]", source):
            source = _ESCAPED_PAIR.sub(_as_one_escape, source)
        if (repeated := repeated_keys(source, scale)) and loader.is_strict:
            (*above, key), line = repeated[0]
            is_new_object = not above and key in ("apiVersion", "kind", "metadata")
            advice = "Put a line --- between two objects" if is_new_object else "Merge the two"
            text = f"has the key {key:.100} a second time at line {line}, and the first would be lost. {advice}."
            raise Invalid(text)
        return [document for document in yaml.load_all(source, loader) if document is not None]
    except Invalid:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise Invalid(_trouble(error, source)) from None


def _as_one_escape(escape: re.Match[str]) -> str:
    """JSON spells an emoji as two halves, which libyaml refuses."""
    character = json.loads(f'"{escape[0]}"')
    return f"\\U{ord(character):08x}"


def _trouble(error: Exception, source: str | bytes) -> str:
    problem = str(getattr(error, "problem", "it cannot be read"))
    mark = getattr(error, "problem_mark", None)
    # libyaml reads ahead, and so may meet its own limit first.
    if "nesting depth" in problem:
        return TOO_DEEP
    if "'!vault'" in problem and mark:
        return f"has a !vault value at line {mark.line + 1}, which only an inventory can. Encrypt the whole file."
    end = mark.index if mark else len(source)
    if isinstance(source, str) and (pasted := _NO_BREAK_AS_SYNTAX.search(source, 0, end)):
        line = source.count("\n", 0, pasted.start()) + 1
        return f"is not valid YAML at line {line}: {_NO_BREAK}."
    if mark is None:
        return f"is not valid YAML: {problem}."
    # What was never closed is where it was opened.
    mark = getattr(error, "context_mark", None) or mark if mark.index >= len(source) else mark
    suspects = filter(None, (mark, getattr(error, "context_mark", None)) if isinstance(source, str) else ())
    for suspect, pattern in itertools.product(suspects, _PASTED):
        if re.match(pattern, source[suspect.index - suspect.column :]):
            return f"is not valid YAML at line {suspect.line + 1}: {_PASTED[pattern]}."
    # What it quotes may be a password.
    problem = re.sub(r"'[^']*'", lambda quoted: quoted[0] if len(quoted[0]) < 5 else "there", problem)
    return f"is not valid YAML at line {mark.line + 1}: {problem}."


def compose(source: Any) -> Any:
    """A document's nodes, whatever their tags. The source is trusted, or has passed `repeated_keys`."""
    return yaml.compose(source, _Loader)


def repeated_keys(source: str | bytes, scale: int = 1) -> list[tuple[list[str], int]]:
    """Each key that a mapping has twice, with the keys above it, and its line.

    This builds nothing and stops at the limits, so neither a large file nor aliases that stand for gigabytes cost
    much, and no nesting reaches libyaml's recursion.
    """
    most_text = MAX_TEXT * scale
    most_values = MAX_VALUES * scale
    if len(source) > most_text:
        raise too_large(most_text, most_values)
    repeated: list[tuple[list[str], int]] = []
    # This loop runs millions of times, so the innermost list or mapping is held in plain variables: its keys so far
    # (None for a list), and the key whose value is next or under way.
    keys: set[str] | None = None
    key: str | None = None
    # Those two of each level above, with the anchor of the level below it and the counts at its start.
    stack: list[tuple[set[str] | None, str | None, str | None, int, int]] = []
    sizes: dict[str, tuple[int, int]] = {}
    values = text = all_keys = 0
    event: Any
    for event in iter(_Loader(source).get_event, None):
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            if event.anchor:
                sizes[event.anchor] = 1, len(value)
            if keys is not None and key is None:
                if value in keys and value != "<<" and len(repeated) < 100:
                    above = [level[1] for level in stack if level[1] is not None]
                    repeated.append(([*above, value], event.start_mark.line + 1))
                keys.add(key := value)
                all_keys += 1
                continue
            values += 1
            text += len(value)
            key = None
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            stack.append((keys, key, event.anchor, values, text))
            keys = set() if kind is MappingStartEvent else None
            key = None
            values += 1
            if event.anchor:
                # Until it has ended, an alias of it would contain itself.
                sizes[event.anchor] = most_values, 0
            if len(stack) > MOST_LEVELS:
                raise Invalid(TOO_DEEP)
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            keys, _, anchor, values_before, text_before = stack.pop()
            key = None
            if anchor:
                sizes[anchor] = values - values_before, text - text_before
        elif kind is AliasEvent:
            more_values, more_text = sizes.get(event.anchor, (0, 0))
            values += more_values
            text += more_text
            key = "*" if keys is not None and key is None else None
        if values > most_values or text > most_text:
            raise too_large(most_text, most_values)
        if values + all_keys > _MOST_IN_ALL:
            raise Invalid(f"is over the limit of {_MOST_IN_ALL:,} keys and values. Split it into several files.")
    return repeated
