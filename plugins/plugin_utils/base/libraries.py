"""The controller's libraries. One that only some runs need is imported when used, so its lack stops nothing else."""

import importlib
from typing import Any

import cryptography

from .problems import Invalid, Refusal


def load(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        package = name.replace("_", "-")
        raise Invalid(f"needs the Python library {package} on the controller. Run `pip install {package}`.") from None


def require_cryptography() -> None:
    """Distributions pack older ones with Ansible, and those would fail only in the middle of a run."""
    if int((have := cryptography.__version__).split(".")[0]) < 42:
        raise Refusal(f"The controller has cryptography {have}, and needs 42. Run `pip install -U cryptography`.")
