"""Ansible reads `n`, and a template gives `false`, as text. To a chart all text is true."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..base import yaml_text
from ..base.problems import Invalid, some
from ..formats import addons
from . import chart_archive

_OF_TEXTS = re.compile(r"(?i)labels|annotations|selector|env")


def refuse_false_texts(archive: str, given: Mapping[str, Any], source: str) -> None:
    """`source` names the place where the user gave the values."""
    text = chart_archive.files(archive, "values.yaml").get("values.yaml", b"")
    try:
        defaults, *_ = yaml_text.as_helm_accepts(text, addons.SCALE) or [{}]
    except Invalid:
        defaults = {}  # The chart's own file is for helm to judge.
    if paths := list(_false_texts(given, defaults, ())):
        raise Invalid(
            f"has text for the switch {some(paths)} in {source}, and any text turns that on. Write false, with no"
            " quotes."
        )


def _false_texts(given: Any, defaults: Any, path: tuple[str, ...]) -> Iterator[str]:
    for key, value in given.items() if isinstance(given, dict) else ():
        default = defaults.get(key) if isinstance(defaults, dict) else None
        is_switch = isinstance(default, bool) or (
            key == "enabled" and default is None and not _OF_TEXTS.search(str(path))
        )
        if is_switch and isinstance(value, str) and value.lower() in ("n", "no", "off", "false"):
            yield ".".join((*path, key))
        yield from _false_texts(value, default, (*path, key))
