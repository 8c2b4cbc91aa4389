"""Other releases of ansible-core, each with a Python that it supports."""

from __future__ import annotations

from pathlib import Path

from . import conda
from .cache import cached
from .paths import CLONE
from .system import run

# The Python, and what pip is asked for.
RELEASES = {
    # Too old, on a Python that is too old.
    "2.15": ("3.9", "ansible-core==2.15.*"),
    "2.16": ("3.10", "ansible-core==2.16.*"),
    "2.19": ("3.11", "ansible-core==2.19.*"),
    "newest": ("3.13", "ansible-core"),
}


def ensure(release: str) -> Path:
    """Return a virtual environment for SLIPWAY_VENV."""
    version, wanted = RELEASES[release]
    python = conda.python(version)
    needs = CLONE / "requirements.txt"
    # A venv's scripts hold its path, so it is filled only once the cache has given it its last name.
    venv = cached(f"ansible-{release}", [version, wanted, needs.read_text()], lambda _: None)
    if not (venv / "bin/ansible-playbook").exists():
        run(python, "-m", "venv", "--clear", venv)
    run(venv / "bin/python", "-m", "pip", "install", "--quiet", "--upgrade", wanted, "--requirement", needs)
    return venv
