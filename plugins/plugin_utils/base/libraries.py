"""The libraries that only some runs need. Each is imported when it is used, so that its lack stops nothing else."""

import importlib
from typing import Any

from .problems import Invalid


def load(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        package = name.replace("_", "-")
        raise Invalid(f"needs the Python library {package} on the controller. Run `pip install {package}`.") from None
