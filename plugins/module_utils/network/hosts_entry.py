"""Keeps one marked line in /etc/hosts, and every other byte as it is. It is also installed to run alone."""

from __future__ import annotations

import sys

PATH = "/etc/hosts"
MARK = b" # slipway\n"


def keep(entry: str | None, path: str = PATH) -> None:
    """The line goes first, where it wins and where no missing line break matters. None takes it out."""
    # In place, because the file may be a mount.
    with open(path, "r+b") as hosts:
        lines = hosts.readlines()
        wanted = [entry.encode() + MARK] if entry else []
        wanted += [line for line in lines if not line.endswith(MARK)]
        if wanted != lines:
            hosts.seek(0)
            hosts.write(b"".join(wanted))
            hosts.truncate()


if __name__ == "__main__":
    keep(" ".join(sys.argv[1:]))
