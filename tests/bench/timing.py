"""Timing a run on the lab: its phases, how busy the cores are, and what the controller sends."""

import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from scenarios.harness import LAB
from slipway_lab import ssh

from . import load


def _busy_seconds():
    user, nice, system, _idle, _iowait, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq - load.ticks()) / 100


def sent_bytes():
    """The bridge counts only the controller's own packets."""
    rows = subprocess.check_output([LAB, "run", "cat", "/proc/net/dev"], text=True)
    return int(re.search(r"br0:(.*)", rows)[1].split()[8])


@dataclass
class Timed:
    # By name: the seconds that passed, and those that the cores worked.
    phases: dict = field(default_factory=dict)
    lines: int = 0
    silence: float = 0
    _last: tuple = field(default_factory=lambda: (time.monotonic(), _busy_seconds()))

    def end(self, phase):
        now, before = (time.monotonic(), _busy_seconds()), self.phases.get(phase, (0, 0))
        self.phases[phase] = tuple(sum_ + new - old for sum_, new, old in zip(before, now, self._last, strict=True))
        self._last = now

    @property
    def seconds(self):
        return sum(passed for passed, _ in self.phases.values())

    @property
    def cpu_seconds(self):
        return sum(busy for _, busy in self.phases.values())

    def __add__(self, other):
        both = {
            name: (self.phases.get(name, (0, 0)), other.phases.get(name, (0, 0))) for name in self.phases | other.phases
        }
        return Timed({name: tuple(map(sum, zip(*pair, strict=True))) for name, pair in both.items()})

    def shown(self, title):
        print(f"\n{title}: {self.seconds:.1f} s, with {self.cpu_seconds:.1f} s of CPU")
        rows = [f"  {passed:6.1f} s  {busy:6.1f} s of CPU  {name}" for name, (passed, busy) in self.phases.items()]
        print(*rows, sep="\n", flush=True)
        return self


def play(lab, *arguments, **options):
    """It starts with no SSH connection open."""
    ssh.close_connections()
    timed, titles, heard = Timed(), ["Start Ansible"], (0, time.monotonic())

    def watch(said):
        nonlocal heard
        if len(said) > heard[0]:
            timed.silence, heard = max(timed.silence, time.monotonic() - heard[1]), (len(said), time.monotonic())
            for title in re.findall(r"^PLAY \[(.*)\]", said, re.MULTILINE)[len(titles) - 1 :]:
                timed.end(titles[-1])
                titles.append(title)

    run = lab.play(*arguments, watch=watch, **options)
    timed.end(titles[-1])
    timed.lines = len(run.output.splitlines())
    return timed
