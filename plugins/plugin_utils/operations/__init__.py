"""One file for each playbook, with its name: its row `OPERATION`, its planner, and the steps that only it takes."""

import importlib
from pathlib import Path

from ..base.problems import Refusal, did_you_mean
from ..running.operation import Operation


def names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))


def named(name: str) -> Operation:
    if name not in names():
        raise Refusal(f"{name} is not an operation.{did_you_mean(name, names())} They are {', '.join(names())}.")
    operation: Operation = importlib.import_module(f"{__name__}.{name}").OPERATION
    return operation
