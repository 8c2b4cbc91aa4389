"""`conda_install.py PREFIX SPEC...`, in a process of its own, for rattler's threads can crash a Python that exits."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors have no common base
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # skips the interpreter's shutdown
