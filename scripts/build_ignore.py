"""Write galaxy.yml's build_ignore, which leaves out all but what SHIPPED names: python -m scripts.build_ignore

galaxy.yml's own list of what to take, `manifest`, would make every install from git need the library distlib.
"""

import json
import textwrap
from pathlib import Path

GALAXY = Path(__file__).resolve().parents[1] / "galaxy.yml"
_MARK = "# scripts/build_ignore.py"
SHIPPED = (
    *(".ansible-lint", "CHANGELOG.md", "COPYING", "README.md", "bindep.txt", "requirements.txt"),
    *("docs/", "examples/", "meta/", "playbooks/", "plugins/", "roles/"),
)
# What the playbooks write, wherever they were started. .gitignore has the same.
WRITTEN = ("*.backup", "*.backup.*", "*.conf", "*.kubeconfig", "*/kubeconfig", "*/adopted.yml*", "*/.*", "*.tar.gz")


def patterns() -> list[str]:
    """For each start of a name: that start alone, and followed by any character but the right ones."""
    following: dict[str, set[str]] = {}
    for name in SHIPPED:
        for length in range(len(name)):
            following.setdefault(name[:length], set()).add(name[length])
    found = list(WRITTEN)
    for start, characters in following.items():
        found += [start] if start and "/" not in characters else []
        found.append(f"{start}[!{''.join(sorted(characters))}]*")
    return found + [f"{name}?*" for name in SHIPPED if not name.endswith("/")]


def text() -> str:
    head = GALAXY.read_text().partition(_MARK)[0]
    listed = textwrap.fill(json.dumps(patterns()), 120, initial_indent="  ", subsequent_indent="   ")
    return f"{head}{_MARK} writes the rest, so that a build takes only what that lists.\nbuild_ignore:\n{listed}\n"


if __name__ == "__main__":
    GALAXY.write_text(text())
