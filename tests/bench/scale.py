"""The controller's time and memory for large inventories. No host is contacted."""

import json
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from unit import recorded
from unit.operations.test_upgrading import artifacts, with_nodes


def _memory(folder):
    """Of all processes that work in the folder, for the lock's keepers leave their parent. Shared pages count once."""
    kibibytes = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").samefile(folder):
                rows = (process / "smaps_rollup").read_text().splitlines()
                kibibytes += sum(int(row.split()[1]) for row in rows if row.startswith("Pss:"))
    return kibibytes << 10


def _measure(folder, *arguments):
    began, peak = time.monotonic(), 0
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(**recorded.invocation(folder, *arguments), stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, _memory(folder))
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
    assert process.returncode == 0, (folder / "log").read_text()[-3000:]
    return time.monotonic() - began, peak


def write(folder, count):
    recorded.write(folder, recorded.estate(count - 3).applied())


def floor(folder):
    return _measure(folder, "tests/bench/floor.yml", "-e", "ansible_pipelining=true")[0]


def check(folder):
    """All of `site.yml --check`, with each host's answer read from a file."""
    seconds, peak = _measure(folder, "site.yml", "--check")
    assert re.search(r"(\d+) of \1 hosts need no change", (folder / "log").read_text())
    return seconds, peak


def upgrade(folder, count):
    """All of upgrade.yml. Each host answers at once, so this is the controller's own share."""
    estate = recorded.estate(count - 3).but(artifacts=artifacts("1.33.4")).applied()
    estate = with_nodes(estate.with_live(version="v1.33.4"), version="v1.33.4")
    recorded.write(folder, estate.but(artifacts=artifacts("1.34.3")))
    seconds, peak = _measure(folder, "playbooks/upgrade.yml")
    assert len({line for line in (folder / "calls").read_text().splitlines() if "reconfigure" in line}) == count
    return seconds, peak


def copies(folder, count):
    """The most that the controller sends of any one file, to prepare that many blank hosts."""
    recorded.write(folder, recorded.estate(count - 3))
    roles = [f"slipway.kubernetes.{name}" for name in ("roster", "plan", "prepare")]
    play = {"hosts": "all", "gather_facts": False, "vars": {"ansible_pipelining": True}, "roles": roles}
    (folder / "prepare.yml").write_text(json.dumps([play]))
    _measure(folder, folder / "prepare.yml")
    return max(Counter((folder / "sent").read_text().splitlines()).values())
