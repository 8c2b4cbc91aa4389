"""A client that writes all the time, and what became of its writes."""

import itertools
import time
from pathlib import Path

from scenarios.harness import eventually


class Writes:
    def __init__(self, lab, worker, on="m1"):
        self._lab, self._worker = lab, worker
        lab.kubectl("create namespace writer", on)
        lab.kubectl("-n writer create rolebinding writer --clusterrole=edit --serviceaccount=writer:default", on)
        lab.put(
            worker,
            "/root/writer/token",
            eventually(lambda: lab.kubectl("-n writer create token default --duration=3h", on)),
        )
        lab.put(worker, "/root/writer/writer.py", Path(__file__).with_name("writer.py").read_text())
        lab.ssh(worker, "systemd-run --unit=writer python3 /root/writer/writer.py")
        eventually(self._acknowledged)
        self._since = time.time()

    def _acknowledged(self):
        rows = map(str.split, self._lab.ssh(self._worker, "cat /root/writer/acknowledged").splitlines())
        return {name: float(moment) for name, moment in rows}

    def check(self, during, on="m1", longest=10):
        """No acknowledged write is lost, and since the last check no gap reached `longest` seconds."""
        now = time.time()
        acknowledged = eventually(lambda: max((found := self._acknowledged()).values()) > now and found, 30)
        stored = set(self._lab.kubectl("-n writer get configmaps -o name", on).replace("configmap/", "").split())
        assert set(acknowledged) <= stored
        gap = max(
            later - earlier for earlier, later in itertools.pairwise(acknowledged.values()) if later > self._since
        )
        self._since = now
        print(f"--- {during}: longest gap {gap:.1f} s; {len(acknowledged)} acknowledged writes so far, none lost")
        assert gap < longest

    def stop(self):
        self._lab.ssh(self._worker, "systemctl stop writer")
