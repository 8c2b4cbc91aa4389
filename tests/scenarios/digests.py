"""Digests of the code on which a result depends."""

import hashlib
import re

from scenarios.harness import ROOT

SCENARIOS = ROOT / "tests/scenarios"
_PRODUCT = ("ansible.cfg", "galaxy.yml", "meta", "playbooks", "plugins", "requirements.txt", "roles", "site.yml")
_LAB = ("requirements-dev.txt", "tests/lab")
_TESTS_DATA = (
    *("docs/migrate/adopt.md", "docs/operate/roles.md", "docs/operate/awx.md", "docs/configure/security.md"),
    *("docs/start/tutorial.md", "docs/recover", "examples"),
    *("tests/file_server.py", "tests/molecule/default", "tests/unit/builders.py", "tests/unit/pages.py"),
)


def of_lab():
    return _digest(_files(_LAB))


def of_product():
    return _digest(_files(_PRODUCT))


def of_scenario(file):
    """An edit of another scenario leaves it as it is, unless this one imports that."""
    helpers = [path for path in _files([SCENARIOS]) if not path.name.startswith("test_")]
    return _digest([*_files([*_PRODUCT, *_LAB, *_TESTS_DATA]), *helpers, *_with_imported(file)])


def _with_imported(file):
    names = re.findall(r"^from scenarios(?:\.| import .*?)(test_\w+)", file.read_text(), re.MULTILINE)
    return [file, *(each for name in names for each in _with_imported(SCENARIOS / f"{name}.py"))]


def _files(names):
    found = (path for name in names for path in (ROOT / name, *(ROOT / name).rglob("*")))
    return [path for path in found if path.is_file() and "__pycache__" not in path.parts]


def _digest(files):
    digest = hashlib.sha256()
    for path in sorted(set(files)):
        digest.update(f"{path.relative_to(ROOT)}\0".encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]
