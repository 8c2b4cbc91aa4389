"""Programs from conda-forge, which packages the Kubernetes releases that Debian does not."""

import asyncio
import re
from pathlib import Path

from .cache import cached
from .system import LabError

VERSIONS = {"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
DEFAULT_VERSION = VERSIONS["1.34"]


def full_version(text: str) -> str:
    version = text.removeprefix("v")
    version = VERSIONS.get(version, version)
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise LabError(f"unknown Kubernetes version {text!r}. Use {', '.join(VERSIONS)} or a full version.")
    return version


def programs(name: str, specs: list[str]) -> Path:
    """Return the folder that holds the programs of these conda packages."""
    return cached(name, specs, lambda prefix: asyncio.run(_install(specs, prefix))) / "bin"


def kubernetes(version: str) -> Path:
    return programs(f"kubernetes-{version}", [f"kubernetes-server=={version}", f"kubernetes-client=={version}"])


async def _install(specs: list[str], prefix: Path) -> None:
    import rattler  # not at the top: the command line is parsed before the venv exists

    try:
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, show_progress=False)
    except Exception as error:  # rattler's errors have no common base
        raise LabError(f"cannot install {' '.join(specs)} from conda-forge: {error}") from error
