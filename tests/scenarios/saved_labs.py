"""Clusters that are built once, and booted again for each test that needs one like it."""

import json
import time
from datetime import datetime

from scenarios import digests
from scenarios.harness import Lab, eventually
from slipway_lab import brought, saved


class SavedLab(Lab):
    def __init__(self, name, code, build):
        """`build` makes a lab. It runs unless the copy of this name came from the same `code`, on the same day."""
        # The day, because certificates and tokens grow older in a copy too.
        recipe = json.dumps([code, digests.of_lab(), brought.stamp(), time.strftime("%F")])
        note = saved.folder(name) / "recipe.json"
        if saved.is_intact(name) and note.exists() and note.read_text() == recipe:
            began = time.time()
            self.do("load", name)
        else:
            build()
            began = time.time()
            self.do("save", name)
            note.write_text(recipe)
        eventually(lambda: self._assert_running_since(int(began)), 240)
        print(f"--- the saved lab {name} runs after {time.time() - began:.0f} s")

    def _assert_running_since(self, moment):
        """At first the API still tells how things were before the power cut."""

        def is_new(stamp):
            return datetime.fromisoformat(stamp).timestamp() >= moment

        for pod in self.get("pods -A")["items"]:
            for status in pod["status"].get("containerStatuses", ()):
                running = status["state"].get("running")
                assert running and is_new(running["startedAt"]), f"{pod['metadata']['name']} has not started"
                assert status["ready"], f"{pod['metadata']['name']} is not ready"
        for lease in self.get("-n kube-system leases kube-controller-manager kube-scheduler")["items"]:
            assert is_new(lease["spec"]["acquireTime"]), f"{lease['metadata']['name']} has no leader"


def installed(masters, nodes, version="1.34.3"):
    """A cluster with the lab's settings, as site.yml built it. Each container has restarted once."""
    name = f"installed-{masters}-{nodes}-{version}"
    return SavedLab(name, digests.of_product(), lambda: Lab(masters, nodes, version).play())
