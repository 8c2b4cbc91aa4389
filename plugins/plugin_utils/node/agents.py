"""The hosts' own code that is installed on them, to run with no controller. Here it is only text."""

import ast
import functools
import io
import posixpath
import zipfile
from pathlib import Path

from ...module_utils.shared import layout
from ..base.files import File, quoted

_ROOT = Path(layout.__file__).parents[1]
_MAIN = """\
import sys

from agent.shared.errors import HostError
from agent.unattended.{name} import main

try:
    main(*sys.argv[1:])
except HostError as error:
    sys.exit(str(error))
"""


def source(path: str) -> str:
    return (_ROOT / path).read_text(encoding="utf-8")


def _with_imports(first: str) -> dict[str, str]:
    """The text of a file and of all that it imports, by path."""
    texts = {}
    pending = [first]
    while pending:
        path = pending.pop()
        if path in texts or not (_ROOT / path).is_file():
            continue
        texts[path] = source(path)
        pending.append(posixpath.join(posixpath.dirname(path), "__init__.py"))
        pending += _imports(path)
    return texts


@functools.cache
def _imports(path: str) -> list[str]:
    """The files that a file's relative imports may mean."""
    paths = []
    for node in ast.parse(source(path)).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            base = posixpath.join("", *path.split("/")[: -node.level], *(node.module or "").split("."))
            paths += [f"{base}.py", *(posixpath.join(base, f"{alias.name}.py") for alias in node.names)]
    return paths


@functools.cache
def _zipapp(name: str) -> str:
    """An archive that is neither dated nor compressed, so that every controller makes the same bytes."""
    texts = {f"agent/{path}": text for path, text in _with_imports(f"unattended/{name}.py").items()}
    texts |= {"agent/__init__.py": "", "__main__.py": _MAIN.format(name=name)}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in sorted(texts):
            archive.writestr(zipfile.ZipInfo(path), texts[path])
    return packed.getvalue().decode("utf-8", "surrogateescape")


def program(name: str, folder: str) -> File:
    """A module of `unattended` as one file. With this mode its bytes stay out of diffs."""
    return File(f"{folder}/agent.pyz", _zipapp(name), 0o600)


def command(python: str, agent: File, *arguments: str) -> str:
    """The command line that runs an agent, quoted for a unit's file."""
    return " ".join([quoted(python), "-I", agent.path, *arguments])
