"""Swap in all its forms: active areas, fstab lines, swap units, and the services that set up zram or files."""

import os

from . import disk, systemd
from .ledger import Host
from .process import attempt, run

FSTAB = "/etc/fstab"
MARK = "#slipway# "
_SERVICES = (
    "zramswap.service",
    "zram-config.service",
    "dphys-swapfile.service",
    "systemd-swap.service",
    "swapspace.service",
)


def without_swap(fstab: str) -> str:
    """Comment the swap lines out, and keep every other byte."""

    def is_swap(line: str) -> bool:
        fields = line.split()
        return len(fields) >= 3 and fields[2] == "swap" and not fields[0].startswith("#")

    return "".join(MARK + line if is_swap(line) else line for line in fstab.splitlines(keepends=True))


def pending() -> list[tuple[str, str]]:
    """What is left to do before swap is off for good."""
    steps = [("turn off", f"swap {line.split()[0]}") for line in (disk.read("/proc/swaps") or "").splitlines()[1:]]
    fstab = disk.read(FSTAB) or ""
    if without_swap(fstab) != fstab:
        steps.append(("write", FSTAB))
    # Units from fstab, GPT discovery and zram-generator all hang on swap.target.
    for unit, state in systemd.show("swap.target", *_SERVICES).items():
        if state.get("LoadState") == "loaded":
            steps.append(("mask", unit))
    # Those that were written by hand may hang anywhere. With --type in place of a pattern, systemd reads every unit.
    for line in attempt("systemctl", "list-unit-files", "--state=enabled", "--no-legend", "*.swap").stdout.splitlines():
        steps.append(("disable", line.split()[0]))
    return steps


def disable(host: Host) -> None:
    for verb, subject in pending():
        if verb == "turn off":
            run("swapoff", "--all")
        elif verb == "write":
            disk.write(os.path.realpath(FSTAB), without_swap(disk.read(FSTAB) or ""), disk.mode_of(FSTAB))
        else:
            host.ledger.setdefault("swap_units", {})[subject] = verb
            host.save()
            run("systemctl", verb, "--", subject)
        host.did(verb, subject)


def allow(units: dict[str, str]) -> None:
    """Undo `disable`."""
    for unit, verb in units.items():
        attempt("systemctl", "unmask" if verb == "mask" else "enable", "--", unit)
    if MARK in (fstab := disk.read(FSTAB) or ""):
        lines = [line.removeprefix(MARK) for line in fstab.splitlines(keepends=True)]
        disk.write(os.path.realpath(FSTAB), "".join(lines), disk.mode_of(FSTAB))
