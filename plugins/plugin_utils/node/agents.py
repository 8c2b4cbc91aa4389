"""The hosts' own code that is installed on them, to run with no controller. Here it is only text."""

import ast
import functools
import posixpath
from pathlib import Path

from ...module_utils.shared import layout

_ROOT = Path(layout.__file__).parents[1]


def source(path: str) -> str:
    return (_ROOT / path).read_text(encoding="utf-8")


@functools.cache
def with_imports(first: str) -> dict[str, str]:
    """The text of a file and of all that it imports, by path."""
    texts, pending = {}, [first]
    while pending:
        path = pending.pop()
        if path in texts or not (_ROOT / path).is_file():
            continue
        texts[path] = source(path)
        pending.append(posixpath.join(posixpath.dirname(path), "__init__.py"))
        for node in ast.parse(texts[path]).body:
            if isinstance(node, ast.ImportFrom) and node.level:
                base = posixpath.join("", *path.split("/")[: -node.level], *(node.module or "").split("."))
                pending += [f"{base}.py", *(posixpath.join(base, f"{alias.name}.py") for alias in node.names)]
    return texts
