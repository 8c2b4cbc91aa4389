"""Installing the distribution's own packages."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..shared.errors import HostError
from ..shared.package_names import packages_for
from . import disk
from .ledger import Host
from .process import attempt, run, which

_INSTALLERS = {
    "apt-get": ("-o", "DPkg::Lock::Timeout=120", "install", "--yes", "--no-install-recommends"),
    "dnf": ("install", "--assumeyes"),
    "zypper": ("--non-interactive", "install"),
}
_FAMILIES = {"debian": "apt-get", "fedora": "dnf", "rhel": "dnf", "suse": "zypper", "sles": "zypper"}
# Neither may ask a question, or give up at once on a lock that an automatic update holds.
# After any install, Ubuntu 24.04's needrestart would restart every service that uses an outdated library.
_ENVIRONMENTS = {
    "apt-get": {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"},
    "zypper": {"ZYPP_LOCK_TIMEOUT": "120"},
}


def manager() -> str:
    """The distribution's own comes first, for SUSE has an apt-get that only imitates Debian's."""
    names = " ".join(re.findall(r"^ID(?:_LIKE)?=(.*)", disk.read("/etc/os-release") or "", re.MULTILINE))
    own = [_FAMILIES[name] for name in re.findall(r"\w+", names) if name in _FAMILIES]
    return next(filter(which, (*own, *_INSTALLERS)), "apt-get")


def install(host: Host, tools: Sequence[str], environment: Mapping[str, str]) -> None:
    if all(map(which, tools)):
        return
    installer = manager()
    missing = packages_for((tool for tool in tools if not which(tool)), installer)
    environment = {**_ENVIRONMENTS.get(installer, {}), **environment}
    if installer == "apt-get":
        attempt(installer, "update", env=environment, timeout=120)
    try:
        run(installer, *_INSTALLERS[installer], *missing, env=environment, timeout=600)
    except HostError as error:
        # zypper also fails after it has installed everything, when some other repository did not answer.
        if installer != "zypper" or not all(map(which, tools)):
            raise HostError(f"It needs {' and '.join(missing)}. Install that from its own packages. {error}") from None
    for name in missing:
        host.did("install package", name)
