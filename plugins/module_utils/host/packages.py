"""Installing and updating the distribution's own packages."""

import glob
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..shared import layout, package_names
from ..shared.errors import HostError, NotYet
from . import disk, old_code
from .ledger import Host
from .process import attempt, last_lines, run, wait_for, which

_INSTALLERS = {
    "apt-get": ("-o", "DPkg::Lock::Timeout=120", "install", "--yes", "--no-install-recommends"),
    "dnf": ("install", "--assumeyes"),
    "zypper": ("--non-interactive", "install"),
}
_LOCK_SECONDS = 600
_FAMILIES = {"debian": "apt-get", "fedora": "dnf", "rhel": "dnf", "suse": "zypper", "sles": "zypper"}
# Neither may ask a question, or give up at once on a lock that an automatic update holds.
# After any install, Ubuntu 24.04's needrestart would restart every service that uses an outdated library.
_ENVIRONMENTS = {
    "apt-get": {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"},
    "zypper": {"ZYPP_LOCK_TIMEOUT": "120"},
}


def manager() -> str:
    """The distribution's own package manager comes first, for SUSE has an apt-get that only imitates Debian's."""
    names = " ".join(re.findall(r"^ID(?:_LIKE)?=(.*)", disk.read("/etc/os-release") or "", re.MULTILINE))
    own = [_FAMILIES[name] for name in re.findall(r"\w+", names) if name in _FAMILIES]
    return next(filter(which, (*own, *_INSTALLERS)), "apt-get")


def _when_unlocked(*command: str, env: Mapping[str, str], timeout: float) -> str:
    """apt waits for only one of its three locks, and cloud-init or an automatic update may hold another."""

    def run_once() -> str:
        try:
            return run(*command, env=dict(env), timeout=timeout)
        except HostError as error:
            if locked := re.search(r"Could not get lock .*", str(error)):
                raise NotYet(locked[0]) from None
            raise

    return wait_for("the package manager's lock", run_once, _LOCK_SECONDS, interval=2)


def install(host: Host, tools: Sequence[str], environment: Mapping[str, str]) -> None:
    if all(map(which, tools)):
        return
    installer = manager()
    missing = package_names.packages_for((tool for tool in tools if not which(tool)), installer)
    environment = {**_ENVIRONMENTS.get(installer, {}), **environment}
    if installer == "apt-get":
        # One repository that does not answer need not be the one with these packages.
        with suppress(HostError):
            _when_unlocked(installer, "update", env=environment, timeout=120)
    try:
        _when_unlocked(installer, *_INSTALLERS[installer], *missing, env=environment, timeout=600)
    except HostError as error:
        # zypper also fails after it has installed everything, when some other repository did not answer.
        if installer != "zypper" or not all(map(which, tools)):
            raise HostError(f"It needs {' and '.join(missing)}. Install that from its own packages. {error}") from None
    for name in missing:
        host.did("install package", name)


# An adopted host may still have these, and only an upgrade changes their version.
_OF_KUBERNETES = ("kubeadm", "kubelet", "kubectl", "kubernetes-cni", "cri-tools")
_PINS = f"{layout.RUN_DIR}/apt-preferences"
_APT_UPGRADE = ("apt-get", "-o", f"Dir::Etc::Preferences={_PINS}", "-o", "DPkg::Lock::Timeout=120", "dist-upgrade")
_DNF = ("dnf", "--quiet", f"--exclude={','.join(_OF_KUBERNETES)}")
_UPDATERS = {
    "apt-get": (*_APT_UPGRADE, "--yes", *(f"-oDpkg::Options::=--force-conf{word}" for word in ("def", "old"))),
    "dnf": (*_DNF, "upgrade", "--assumeyes"),
    "zypper": ("zypper", "--non-interactive", "update"),
}
_UPDATE_SECONDS = 3600


def _hold_kubernetes() -> None:
    pins = f"Package: {' '.join(_OF_KUBERNETES)}\nPin: version *\nPin-Priority: -1\n\n"
    os.makedirs(layout.RUN_DIR, mode=0o700, exist_ok=True)
    disk.write(_PINS, pins + (disk.read("/etc/apt/preferences") or ""), 0o644)


def _release_options() -> list[str]:
    """Amazon Linux 2023 offers only the packages that its image was made with, unless a release is chosen."""
    is_amazon = re.search(r'(?m)^ID="?amzn"?$', disk.read("/etc/os-release") or "")
    return ["--releasever=latest"] if is_amazon and not disk.read("/etc/dnf/vars/releasever") else []


def updates(proxy: Mapping[str, str]) -> list[str]:
    """The packages that have an update. Only the package index is written."""
    installer = manager()
    env = {**_ENVIRONMENTS.get(installer, {}), **proxy}
    if installer == "apt-get":
        _hold_kubernetes()
        _when_unlocked("apt-get", "update", "--error-on=any", env=env, timeout=300)
        listed = run(*_APT_UPGRADE, "--simulate", env=env)
        # What an interrupted run left unconfigured is listed too.
        return sorted(set(re.findall(r"^(?:Inst|Conf) (\S+)", listed, re.MULTILINE)))
    if installer == "zypper":
        listed = run("zypper", "--non-interactive", "--xmlout", "list-updates", env=env, timeout=300)
        names = re.findall(r'<update [^>]*?name="([^"]+)"', listed)
        return [name for name in names if name not in _OF_KUBERNETES]
    result = attempt(*_DNF, *_release_options(), "--refresh", "check-update", env=env, timeout=300)
    if result.returncode not in (0, 100):
        raise HostError(f"`dnf check-update` failed:\n{last_lines(result.stderr)}")
    return re.findall(r"^(\S+)\.\w+\s+\S+\s+\S+$", result.stdout, re.MULTILINE)


def update(host: Host, proxy: Mapping[str, str]) -> None:
    installer = manager()
    env = {**_ENVIRONMENTS.get(installer, {}), **proxy}
    if installer == "apt-get":
        _hold_kubernetes()
        attempt(
            "dpkg", "--configure", "--pending", "--force-confdef", "--force-confold", env=env, timeout=_UPDATE_SECONDS
        )
    # zypper has no way to leave a package out for one run, so it is given all the others.
    chosen = updates(proxy) if installer == "zypper" else _release_options()
    if installer == "zypper" and not chosen:
        return
    result = attempt(*_UPDATERS[installer], *chosen, env=env, timeout=_UPDATE_SECONDS)
    # zypper's ways of saying that a reboot, or its own restart, is due.
    if result.returncode not in ((0, 102, 103) if installer == "zypper" else (0,)):
        raise HostError(f"{installer} could not update the packages:\n{last_lines(result.stdout + result.stderr)}")
    host.did("update", "the packages")


def must_reboot() -> bool:
    """Plain Debian leaves no note, so a kernel that came after the boot counts too, and so does old code that runs."""
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    kernels = glob.glob("/boot/vmlinu*")
    if os.path.exists("/run/reboot-required") or any(os.lstat(path).st_ctime > booted for path in kernels):
        return True
    if old_code.is_running():
        return True
    if manager() == "zypper":
        return attempt("zypper", "needs-rebooting").returncode == 102
    # Without its plugin, dnf ends with the same status as for "yes".
    return manager() == "dnf" and "Reboot is required" in attempt("dnf", "needs-restarting", "-r", timeout=300).stdout
