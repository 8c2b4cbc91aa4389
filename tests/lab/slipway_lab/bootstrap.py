"""From a fresh clone to a machine that can run the lab. Standard library only."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from .paths import CLONE, PACKAGE, VENV
from .system import LabError, become, locked, run, say

# A program or file that the lab or its tests use, and the Debian package that has it.
NEEDS = {
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
    "gpg": "gpg",  # mmdebstrap picks a keyring with it
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "mount": "mount",
    "nft": "nftables",
    "nsenter": "util-linux",
    "readelf": "binutils",
    "runc": "runc",
    "skopeo": "skopeo",
    "ssh": "openssh-client",
}


def missing_packages(more: dict[str, str] | None = None) -> list[str]:
    return sorted({package for need, package in (NEEDS | (more or {})).items() if not _present(need)})


def _present(need: str) -> bool:
    return Path(need).exists() if need.startswith("/") else shutil.which(need) is not None


def install_packages(packages: list[str]) -> None:
    if not packages:
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise LabError(f"this machine lacks the Debian packages {' '.join(packages)}. Install them as root.")
    say(f"installing {' '.join(packages)}")
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q", "-o", "DPkg::Lock::Timeout=300"]
    try:
        run(*apt, "update")
    except LabError as error:  # one broken third-party source need not stop an install from Debian's
        say(str(error))
    run(*apt, "install", "--yes", "--no-install-recommends", *packages)


def ensure_venv() -> None:
    requirements, stamp, python = CLONE / "requirements-dev.txt", VENV / "slipway-stamp", VENV / "bin/python"
    place = f"{VENV}\n"  # a venv's scripts hold its path, so a moved clone needs a new one
    wanted = place + requirements.read_text()
    with locked(CLONE):
        found = stamp.read_text() if stamp.exists() and python.exists() else ""
        if found == wanted:
            return
        say("installing requirements-dev.txt into .venv")
        if not found.startswith(place):
            if importlib.util.find_spec("ensurepip") is None:
                install_packages(["python3-venv"])
            # Resolved, because this interpreter may be a link inside the venv that is about to be cleared.
            run(Path(sys.executable).resolve(), "-m", "venv", "--clear", VENV)
        run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement", requirements)
        stamp.write_text(wanted)


def enter_venv(arguments: list[str]) -> None:
    """Start again under the venv's Python, unless this is it."""
    ensure_venv()
    if Path(sys.prefix).resolve() != VENV.resolve():
        become([str(VENV / "bin/python"), str(PACKAGE.parent / "lab"), *arguments])
