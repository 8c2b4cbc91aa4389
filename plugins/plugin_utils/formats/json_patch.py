"""JSON patches (RFC 6902)."""

import copy
from collections.abc import Iterable
from typing import Any

from ..base import libraries, yaml_text
from ..base.problems import Invalid, did_you_mean
from . import values

Operation = dict[str, Any]
_NEEDS = {"add": "value", "remove": "path", "replace": "value", "move": "from", "copy": "from", "test": "value"}


def operations(value: Any) -> list[Operation]:
    """A list of operations, or the same as YAML or JSON text."""
    patch = values.documents(value)
    for op in patch:
        if not isinstance(op, dict) or not isinstance(op.get("op"), str):
            raise Invalid("has a patch that is not a list of operations, such as {op: add, path: /a/b, value: 1}.")
        if op["op"] not in _NEEDS:
            raise Invalid(f"has the operation {op['op']}.{did_you_mean(op['op'], _NEEDS)} Use {', '.join(_NEEDS)}.")
        if _NEEDS[op["op"]] not in op:
            raise Invalid(f"has an operation {op['op']} with no {_NEEDS[op['op']]}. Add it.")
        for pointer in (op.get("path"), op.get("from", "")):
            if not isinstance(pointer, str) or pointer[:1] not in ("", "/"):
                raise Invalid(f"has the path {pointer!r}. Start it with a slash, as in /apiServer/certSANs/-.")
    return patch


def apply(document: Any, patch: Iterable[Operation]) -> Any:
    """The library's own messages quote whole documents, so none of them is passed on."""
    jsonpatch = libraries.load("jsonpatch")
    document = copy.deepcopy(document)
    for op in patch:
        step = f"{op['op']} at {op['path'] or 'the root'}"
        try:
            document = jsonpatch.apply_patch(document, [copy.deepcopy(op)], in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise Invalid(f"has a {step} that fails. Correct its path or its value.") from None
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, KeyError, IndexError):
            text = f"cannot {step}: the document has no such place. The playbook render shows what it has."
            raise Invalid(text) from None
        if op["op"] == "copy":  # It can double the document each time.
            values.check_size(document, 16 * yaml_text.MAX_TEXT, 16 * yaml_text.MAX_VALUES)
    return document
