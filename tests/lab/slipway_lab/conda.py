"""Programs from conda-forge, which packages the Kubernetes releases that Debian does not."""

import os
import re
import sys
from pathlib import Path

from .cache import cached
from .system import LabError, run

VERSIONS = {"1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
DEFAULT_VERSION = VERSIONS["1.34"]
HELM = "4.2.0"
# Copied on import, as the test that first needs a program may have taken the proxies and CAs away.
_CALLERS_ENV = dict(os.environ)


def full_version(text: str) -> str:
    version = text.removeprefix("v")
    version = VERSIONS.get(version, version)
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise LabError(f"unknown Kubernetes version {text!r}. Use {', '.join(VERSIONS)} or a full version.")
    return version


def programs(name: str, specs: list[str]) -> Path:
    """Return the folder that holds the programs of these conda packages."""
    return cached(name, specs, lambda prefix: _install(specs, prefix)) / "bin"


def kubernetes(version: str) -> Path:
    return programs(f"kubernetes-{version}", [f"kubernetes-server=={version}", f"kubernetes-client=={version}"])


def python(version: str) -> Path:
    return programs(f"python-{version}", [f"python {version}.*", "pip"]) / "python"


def helm() -> Path:
    return programs(f"helm-{HELM}", [f"kubernetes-helm=={HELM}"]) / "helm"


def _install(specs: list[str], prefix: Path) -> None:
    try:
        run(sys.executable, "-P", Path(__file__).with_name("conda_install.py"), prefix, *specs, env=_CALLERS_ENV)
    except LabError as error:
        raise LabError(f"cannot install {' '.join(specs)} from conda-forge: {error}") from error
