"""What a program needs of the mounts to run in an image's files."""

import os
import re

from . import disk


def allows_programs(path: str) -> bool:
    return not os.statvfs(path).f_flag & os.ST_NOEXEC


def make(unit_text: str) -> None:
    """Those that a service binds. Under SELinux, systemd may not make them itself."""
    root = re.search(r"(?m)^RootDirectory=(.+)", unit_text)
    if not root:
        return
    inside = os.path.realpath(root[1])
    for source in " ".join(re.findall(r"(?m)^Bind(?:ReadOnly)?Paths=(.+)", unit_text)).split():
        target = os.path.realpath(inside + source)
        # A link in the image may lead to the host's own files.
        if os.path.exists(target) or not target.startswith(f"{inside}/"):
            continue
        if os.path.isfile(source):
            disk.write(target, "", 0o644)
        elif os.path.isdir(source):
            os.makedirs(target, mode=0o755)
