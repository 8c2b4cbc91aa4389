"""The modes and owners that the profile `cis` holds a node's files to, whoever writes them."""

import glob
import grp
import os
import pwd
from collections.abc import Iterator
from contextlib import suppress

from ..shared import layout
from . import disk
from .process import run

_ETCD = "etcd"
# The widest mode of each. The last pattern that matches a path counts.
_MODES = {
    f"{layout.PKI_DIR}/**": 0o755,
    f"{layout.PKI_DIR}/**/*.crt": 0o644,
    f"{layout.PKI_DIR}/**/*.key": 0o600,
    f"{layout.KUBERNETES_DIR}/*.conf": 0o600,
    **dict.fromkeys([*map(layout.manifest_path, layout.STATIC_PODS), layout.KUBELET_CONFIG], 0o600),
}


def owner_of(path: str) -> str:
    status = os.stat(path)
    user = str(status.st_uid)
    group = str(status.st_gid)
    with suppress(KeyError):
        user = pwd.getpwuid(status.st_uid).pw_name
        group = grp.getgrgid(status.st_gid).gr_name
    return f"{user}:{group}"


def loose() -> Iterator[tuple[str, int, str]]:
    """Each path that is not as it should be, with its mode and its owner to come."""
    wanted = {path: (mode, "root") for pattern, mode in _MODES.items() for path in glob.glob(pattern, recursive=True)}
    if os.path.isdir(f"{layout.ETCD_DIR}/member"):
        wanted[layout.ETCD_DIR] = 0o700, _ETCD
    for path, (mode, user) in wanted.items():
        if os.path.exists(path) and (disk.mode_of(path) & ~mode or owner_of(path) != f"{user}:{user}"):
            yield path, disk.mode_of(path) & mode, user


def restrict() -> None:
    for path, mode, user in loose():
        if user == _ETCD and _ETCD not in (entry.pw_name for entry in pwd.getpwall()):
            run("useradd", "--system", "--user-group", "--home-dir=/nonexistent", "--shell=/usr/sbin/nologin", _ETCD)
        run("chown", f"{user}:{user}", path)
        os.chmod(path, mode)
